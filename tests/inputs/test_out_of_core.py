"""Queries and references on disk or on a cluster give the sets that they give in memory."""

import os

import anndata as ad
import dask.array as da
import numpy as np
import pytest
import zarr
from dask.callbacks import Callback
from distributed import Client, LocalCluster
from scipy import sparse

import cellconform as cc
from cellconform._inputs import _dask, _storage

pytestmark = pytest.mark.filterwarnings("ignore:Writing zarr v2")


@pytest.fixture(scope="module")
def model():
    return cc.tl.fit(cc.datasets.toy(), label_key="cell_type")


@pytest.fixture
def query(monkeypatch):
    monkeypatch.setattr(_storage, "CHUNK_ROWS", 100)
    query = cc.datasets.toy(950, shift=0.5, rng=1)
    query.X = sparse.csr_matrix(query.X)
    return query


def stored(adata, storage):
    if storage == "backed":
        adata.write_h5ad("cells.h5ad")
        return ad.read_h5ad("cells.h5ad", backed="r")
    adata.write_zarr("cells.zarr")
    matrix = zarr.open_group("cells.zarr", mode="r")["X"]
    matrix = ad.io.sparse_dataset(matrix) if storage == "zarr" else ad.experimental.read_elem_lazy(matrix, (170, -1))
    return ad.AnnData(matrix, obs=adata.obs, var=adata.var)


def pvalues(query, model):
    cc.tl.annotate(query, model)
    return cc.get.pvalues(query).to_numpy()


@pytest.mark.parametrize("storage", ["backed", "zarr", "dask"])
def test_a_querys_storage_does_not_change_the_result(model, query, storage):
    np.testing.assert_array_equal(pvalues(stored(query, storage), model), pvalues(query, model))


@pytest.mark.parametrize("storage", ["backed", "zarr", "dask"])
def test_a_references_storage_does_not_change_the_result(model, query, storage):
    reference = cc.datasets.toy()
    reference.X = sparse.csr_matrix(reference.X)
    from_disk = cc.tl.fit(stored(reference, storage), label_key="cell_type")
    np.testing.assert_array_equal(pvalues(query, from_disk), pvalues(query, model))


def test_a_cluster_survives_a_killed_worker(model, query, monkeypatch, tmp_path):
    armed, died, parent = tmp_path / "armed", tmp_path / "died", os.getpid()

    def load(block, block_id=None):
        if block_id == (3, 0) and os.getpid() != parent and armed.exists():
            armed.rename(died)
            os._exit(1)
        return sparse.csr_matrix(block)

    def armed_map(*arguments, original=_dask.DaskMatrix.map):
        armed.touch()  # the pass over all cells begins: the sampling is done
        return original(*arguments)

    monkeypatch.setattr(_dask.DaskMatrix, "map", armed_map)
    matrix = da.from_array(query.X.toarray(), chunks=(170, -1)).map_blocks(load, meta=sparse.csr_matrix(query.X[:0]))
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(processes=True, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **options) as cluster,
        Client(cluster),
    ):
        on_cluster = pvalues(ad.AnnData(matrix, obs=query.obs, var=query.var), model)
    assert died.exists()
    np.testing.assert_array_equal(on_cluster, pvalues(query, model))


def test_a_dask_querys_sets_are_drawn_in_dasks_tasks(model, query):
    results = []
    lazy = ad.AnnData(da.from_array(query.X.toarray(), chunks=(170, -1)), obs=query.obs, var=query.var)
    with Callback(posttask=lambda key, result, *_: results.extend([result] * str(key).startswith("_apply"))):
        expected = pvalues(lazy, model)
    drawn = np.full_like(expected, np.nan)
    for rows, found, _ in results:
        drawn[rows] = found
    np.testing.assert_array_equal(drawn, expected)


def test_a_backed_query_is_read_after_its_file_was_closed(tmp_path):
    cc.datasets.toy(rng=1).write_h5ad(tmp_path / "query.h5ad")
    query = ad.read_h5ad(tmp_path / "query.h5ad", backed="r")
    query.file.close()
    cc.tl.annotate(query, cc.datasets.toy(), label_key="cell_type")
    assert len(cc.get.sets(query)) == query.n_obs


def test_cells_whose_matrix_is_in_a_store_can_be_copied(tmp_path):
    cells = cc.datasets.toy(rng=1)
    cells.write_zarr(tmp_path / "query.zarr")
    query = ad.AnnData(ad.io.sparse_dataset(zarr.open_group(tmp_path / "query.zarr")["X"]), cells.obs, cells.var)
    copy = cc.tl.annotate(query, cc.datasets.toy(), label_key="cell_type", copy=True)
    assert (copy.X != cells.X).nnz == 0
    assert "conformal" not in query.uns


def test_the_sets_of_a_lazily_read_query_can_be_redrawn(tmp_path):
    pytest.importorskip("xarray")
    cells = cc.datasets.toy(rng=1)
    cells.write_zarr(tmp_path / "query.zarr")
    query = ad.experimental.read_lazy(tmp_path / "query.zarr")
    for adata in (cells, query):
        cc.tl.annotate(adata, cc.datasets.toy(), label_key="cell_type")
        cc.tl.update_sets(adata, alpha=0.05)
    assert query.obs["conformal_label"].to_dict() == cells.obs["conformal_label"].to_dict()


@pytest.mark.parametrize("step", [1, 3, 40])  # near rows are read in runs, and far ones singly
def test_rows_from_a_file_are_those_in_memory(query, step):
    rows, matrix = np.arange(5, query.n_obs, step), _storage.OnDisk(stored(query, "backed").X)
    assert matrix.reads_single_rows
    np.testing.assert_array_equal(matrix.take(rows).toarray(), query.X[rows].toarray())
