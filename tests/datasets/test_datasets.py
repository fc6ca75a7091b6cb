import functools
import shutil
import sys
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import NearestCentroid

import cellconform as cc
from cellconform.datasets import _download


@pytest.fixture(autouse=True)
def served(tmp_path, monkeypatch):
    """A local stand-in for the host, so that no test here can reach the real one: its folder and its request log."""
    folder, requests = tmp_path / "host", []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(_download, "HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder, requests
        server.shutdown()


@pytest.fixture
def cache(data):
    return data / "originals"


def logged(adata):
    counts = adata.X.toarray()
    return np.log1p(200 * counts / counts.sum(1, keepdims=True))


def test_toy_is_seeded_sparse_counts():
    first, again, other = cc.datasets.toy(), cc.datasets.toy(), cc.datasets.toy(rng=1)
    assert (first.X.format, first.X.dtype, first.obs["donor"].nunique()) == ("csr", np.float32, 4)
    assert (first.X.data % 1 == 0).all()
    assert (first.X != again.X).nnz == 0
    assert (first.X != other.X).nnz > 0
    assert first.obs_names.intersection(other.obs_names).empty
    assert first.obs["cell_type"].iloc[first[:, "MS4A1"].X.argmax()] == "B cell"


def test_toy_is_hard_only_between_siblings_and_harder_when_shifted():
    reference = cc.datasets.toy(2000)
    query, shifted = cc.datasets.toy(6000, rng=1), cc.datasets.toy(6000, shift=2, rng=1)
    model = NearestCentroid().fit(logged(reference), reference.obs["cell_type"])
    right = model.predict(logged(query)) == query.obs["cell_type"]
    assert 0.8 < right.mean() < 0.92
    assert right[query.obs["cell_type"] == "B cell"].mean() > 0.98
    assert model.score(logged(shifted), shifted.obs["cell_type"]) < right.mean()
    assert shifted.X.nnz < 0.8 * query.X.nnz


@pytest.mark.parametrize("options", [{"n_cells": 0}, {"n_cells": 1.5}, {"n_genes": 5}, {"shift": -1}])
def test_toy_names_a_bad_option(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        cc.datasets.toy(**options)


@pytest.mark.parametrize(
    ("name", "file"),
    [("stem_cell_colonies", "imaging_nist_stem_colonies"), ("pbmc_chemistries", "pbmc_symphony_3tech")],
)
def test_equals_the_prepared_copy(name, file, cache, data):
    adata, expected = getattr(cc.datasets, name)(cache=cache), ad.read_h5ad(data / f"{file}.h5ad")
    np.testing.assert_array_equal(adata.to_df(), expected.to_df())
    assert adata.obs.to_dict("tight") == expected.obs.to_dict("tight")
    assert adata.var.to_dict("tight") == expected.var.to_dict("tight")


def test_ileum_agrees_with_another_segmentation_and_the_hierarchy(cache, data):
    adata, other = cc.datasets.ileum(cache=cache), ad.read_h5ad(data / "ileum_merfish.h5ad")
    ours = adata.to_df().groupby(adata.obs["cell_subtype"], observed=True).mean()
    theirs = other.to_df().groupby(other.obs["cell_type"].str.replace(",", "")).mean()
    closest = np.log1p(ours).apply(lambda profile: np.log1p(theirs).corrwith(profile, axis=1).idxmax(), axis=1)
    assert closest.tolist() == ours.index.tolist()
    assert adata.obsm["spatial"].shape == (adata.n_obs, 2)
    edges = cc.datasets.ileum_hierarchy()
    assert set(edges["child"]) - set(edges["parent"]) == set(adata.obs["cell_type"])
    pd.testing.assert_frame_equal(edges, pd.read_csv(data / "scconform" / "ileum_hierarchy.csv"))


@pytest.mark.parametrize("name", _download.SOURCES)
def test_downloads_once_and_mends_a_damaged_file(name, data, served, tmp_path, monkeypatch):
    host, requests = served
    for file, url, _ in pd.read_csv(data / "originals" / "index.csv").itertuples(index=False):
        target = host / url.split("/", 3)[3]
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(data / "originals" / file, target)
    load, files, folder = getattr(cc.datasets, name), list(_download.SOURCES[name].files), tmp_path / "new" / "cache"
    monkeypatch.setenv("CELLCONFORM_DATA", str(folder))
    load()
    load().write_h5ad(tmp_path / "saved.h5ad")
    assert len(requests) == len(files)
    (folder / files[0]).write_bytes(b"cut short")
    assert load().obs["cell_type"].tolist() == ad.read_h5ad(tmp_path / "saved.h5ad").obs["cell_type"].tolist()
    assert len(requests) == len(files) + 1


def test_failed_download_names_the_way_out_and_keeps_nothing(served, tmp_path):
    with pytest.raises(OSError, match=r"cell_by_gene\.parquet.*CELLCONFORM_DATA"):
        cc.datasets.ileum(cache=tmp_path / "cache")
    folder = served[0] / _download.SOURCES["ileum"].folder
    folder.mkdir(parents=True)
    (folder / "cell_by_gene.parquet").write_bytes(b"another file")
    with pytest.raises(ValueError, match="SHA256"):
        cc.datasets.ileum(cache=tmp_path / "cache")
    assert not list((tmp_path / "cache").iterdir())


@pytest.mark.parametrize("package", ["pooch", "rdata"])
def test_missing_package_names_the_extra(package, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ImportError, match=rf"{package}.*pip install '\.\[datasets\]'"):
        cc.datasets.pbmc_chemistries(cache=tmp_path)
