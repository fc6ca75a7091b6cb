"""Tables of results that stay on disk, against those in memory."""

import signal
import time
import weakref
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import sparse

import cellconform as cc
from cellconform._tables import tables_on_disk
from cellconform.cli import main

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata", "ignore:Writing zarr v2")


@pytest.fixture(scope="module")
def model():
    reference = cc.datasets.toy()
    reference.obsm["X_umap"] = np.random.default_rng(0).normal(size=(reference.n_obs, 2))
    return cc.tl.fit(reference, label_key="cell_type")


def query_of(n_cells):
    query = cc.datasets.toy(n_cells, rng=1)
    query.X = sparse.csr_matrix(query.X)
    query.obs["sample"] = pd.Categorical(np.resize(["a", "b", "a", "c"], n_cells))
    query.obs["checked"] = query.obs["cell_type"].sample(40, random_state=0)
    return query


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found.obs.astype(object), expected.obs.astype(object), check_index_type=False)
    assert set(found.obsm) == set(expected.obsm)
    for name, table in expected.obsm.items():
        np.testing.assert_array_equal(np.asarray(found.obsm[name]), table, strict=True)
    np.testing.assert_array_equal(found.uns["conformal"]["thresholds"], expected.uns["conformal"]["thresholds"])


@pytest.mark.parametrize(
    "options",
    [
        {"query_batch_key": "sample", "coverage": "classwise"},
        {"shift": "resample", "method": "aps"},
        {"shift": "none", "reviewed_key": "checked"},
    ],
)
def test_tables_on_disk_are_the_same_and_never_read_whole(model, options, monkeypatch):
    query, read, sizes = query_of(20_000), h5py.Dataset.__getitem__, []
    expected = cc.tl.annotate(query, model, copy=True, **options)

    def counted(*arguments, **more):
        sizes.append(len(block := read(*arguments, **more)))
        return block

    monkeypatch.setattr("cellconform._pipeline._maps._PLACED_AT_ONCE", 8192)
    with tables_on_disk(Path("tables")):
        with monkeypatch.context() as patch:
            patch.setattr(h5py.Dataset, "__getitem__", counted)
            patch.setattr(h5py.Dataset, "__array__", lambda *_, **__: pytest.fail("A table was loaded."))
            cc.tl.annotate(query, model, **options)
        assert 0 < max(sizes) < query.n_obs
        assert isinstance(query.obsm["conformal_pvalues"], h5py.Dataset)
        # Other blocks of rows round differently.
        np.testing.assert_allclose(*(cells.obsm.pop("X_conformal_umap") for cells in (query, expected)), atol=1e-3)
        assert_same(query, expected)


def run(model, output):
    model.write("model")
    return CliRunner().invoke(
        main, ["annotate", "query.h5ad", "--model", "model", "-o", output], catch_exceptions=False
    )


@pytest.mark.parametrize(("output", "read"), [("out.h5ad", ad.read_h5ad), ("out.zarr", ad.read_zarr)])
def test_the_output_has_what_python_gives(model, output, read, monkeypatch):
    monkeypatch.setattr("cellconform.cli._zarr._CHUNK_VALUES", 1000)
    query = query_of(300)
    query.raw, query.layers["dense"], query.uns["notes"] = query, query.X.toarray(), {"n": 3, "who": "é", "none": []}
    query.uns["markers"] = np.rec.fromarrays([np.array(["CD4", "CD8A"], dtype=object)], names="T")
    query.write_h5ad("query.h5ad")
    assert run(model, output).exit_code == 0
    found = read(output)
    assert_same(found, cc.tl.annotate(query, model, copy=True))
    for matrix in (found.X.toarray(), found.raw.X.toarray(), found.layers["dense"]):
        np.testing.assert_array_equal(matrix, query.layers["dense"])
    assert found.uns["notes"]["who"] == "é"
    assert found.uns["markers"]["T"].tolist() == ["CD4", "CD8A"]
    cc.tl.update_sets(found, alpha=0.2)
    assert {path.name for path in Path().iterdir()} == {"model", "query.h5ad", output}


@pytest.mark.parametrize("output", ["out.csv", "out.csv.gz"])
def test_a_table_is_the_same_in_blocks(model, output, monkeypatch):
    query_of(300).write_h5ad("query.h5ad")
    assert run(model, "whole.csv").exit_code == 0
    monkeypatch.setattr("cellconform.cli._write.CSV_ROWS_AT_ONCE", 70)
    assert run(model, output).exit_code == 0
    pd.testing.assert_frame_equal(pd.read_csv(output), pd.read_csv("whole.csv"))


def test_a_signal_that_lands_in_a_finaliser_still_ends_the_run(model, monkeypatch):
    def interrupted(*_):
        weakref.finalize(set(), signal.raise_signal, signal.SIGTERM)
        for _ in range(1000):
            time.sleep(0.01)

    query_of(100).write_h5ad("query.h5ad")
    monkeypatch.setattr("cellconform.cli._write.write_h5ad", interrupted)
    assert "Aborted" in run(model, "out.h5ad").output
    assert {path.name for path in Path().iterdir()} == {"model", "query.h5ad"}


def test_a_store_is_never_replaced(model):
    query_of(100).write_h5ad("query.h5ad")
    query_of(50).write_zarr("out.zarr")
    assert run(model, "out.zarr").exit_code == 2
    assert ad.read_zarr("out.zarr").n_obs == 50


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="Windows has no hang-up")
def test_nohup_is_respected(model, monkeypatch):
    query_of(100).write_h5ad("query.h5ad")
    monkeypatch.setattr("cellconform.cli._write.check_output", lambda *_: signal.raise_signal(signal.SIGHUP))
    previous = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        assert run(model, "out.h5ad").exit_code == 0
    finally:
        signal.signal(signal.SIGHUP, previous)
