"""A query's samples differ in depth, genes and types, and none is worse off for being annotated with the others."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from simulated import counts

import cellconform as cc
from cellconform._pipeline import _sample


@pytest.fixture(scope="module")
def model():
    return cc.tl.fit(counts(np.random.default_rng(0), 2000, depth=3), "cell_type", ontology="learned")


def scores(query, model, rows=slice(None), **options):
    done = cc.tl.annotate(query, model, copy=True, **options)[rows]
    row = cc.tl.evaluate(done, "cell_type").iloc[0]
    statuses = pd.Series({status: np.mean(done.obs["conformal_status"] == status) for status in ("confident", "novel")})
    return pd.concat([row[["accuracy", "coverage", "size"]], statuses])


def joined(*parts, join="inner"):
    return ad.concat(parts, label="sample", index_unique="-", join=join)


@pytest.mark.parametrize("key", [None, "sample"])
def test_a_shallow_sample_fares_as_it_does_alone(model, key):
    rng = np.random.default_rng(1)
    shallow = counts(rng, 500, depth=0.4)
    query = joined(counts(rng, 2000, depth=3), shallow)
    together, alone = scores(query, model, slice(2000, None), query_batch_key=key), scores(shallow, model)
    assert together["coverage"] > 0.88
    assert together["novel"] == 0
    assert together["accuracy"] == pytest.approx(alone["accuracy"], abs=0.02)


def test_genes_that_a_sample_never_measured_are_not_read_as_silent(model):
    rng = np.random.default_rng(1)
    panel = counts(rng, 600, depth=3)[:, 5::3]
    query = joined(counts(rng, 600, depth=3), panel, join="outer")
    together = scores(query, model, slice(600, None), query_batch_key="sample")
    assert together["accuracy"] == pytest.approx(scores(panel, model)["accuracy"], abs=0.02)
    assert together["coverage"] > 0.88
    padded = query[600:].copy()
    assert scores(padded, model)["accuracy"] == pytest.approx(together["accuracy"], abs=0.02)


def test_cohorts_share_one_embedding(model):
    cells = counts(np.random.default_rng(1), 600, depth=3)
    query = joined(cells, cells[:, ::2], join="outer")
    cc.tl.annotate(query, model, query_batch_key="sample")
    assert query.uns["conformal"]["diagnostics"]["cohorts"] == 2
    assert np.corrcoef(*np.split(query.obsm["X_conformal"][:, 0], 2))[0, 1] > 0.8


@pytest.mark.parametrize("screened", [20_000, 1500])
def test_empty_droplets_cost_the_cells_nothing_and_are_never_confident(model, monkeypatch, screened):
    monkeypatch.setattr(_sample, "_SCREENED_CELLS", screened)
    rng = np.random.default_rng(1)
    cells, droplets = counts(rng, 500, depth=3, donor_effect=0.6), counts(rng, 6000, depth=0.04)
    query = joined(cells, droplets)
    together, alone = scores(query, model, slice(500)), scores(cells, model)
    assert together["accuracy"] == pytest.approx(alone["accuracy"], abs=0.01)
    assert together["confident"] == pytest.approx(alone["confident"], abs=0.05)
    cc.tl.annotate(query, model)
    assert set(query.obs["conformal_reason"][500:]) == {"few counts"}
    assert set(query.obs["conformal_status"][500:]) == {"inconclusive"}


def test_normalised_cells_have_their_depth_too(model):
    rng = np.random.default_rng(1)
    query = joined(counts(rng, 500, depth=2), counts(rng, 20, depth=0.04))
    query.X = sparse.csr_array(np.log1p(1e4 * query.X.toarray() / np.maximum(query.X.sum(axis=1), 1)[:, None]))
    poor = cc.tl.annotate(query, model, copy=True).obs["conformal_reason"] == "few counts"
    assert not poor[:500].any()
    assert poor[500:].all()


def test_samples_sorted_by_type_share_their_correction():
    rng = np.random.default_rng(1)
    model = cc.tl.fit(counts(rng, 2000, depth=3), "cell_type", ontology="learned")
    query = counts(rng, 1500, depth=3, donor_effect=0.7)
    apart, pooled = scores(query, model, query_batch_key="cell_type"), scores(query, model)
    assert apart["accuracy"] == pytest.approx(pooled["accuracy"], abs=0.01)
    assert apart["novel"] == 0


@pytest.mark.parametrize("donor_effect", [0.4, 0.9])
def test_a_small_shifted_batch_is_not_hidden_by_a_large_one(model, donor_effect):
    rng = np.random.default_rng(1)
    query = joined(counts(rng, 30_000, depth=3), counts(rng, 150, depth=3, donor_effect=donor_effect))
    small = cc.tl.annotate(query, model, query_batch_key="sample", copy=True).obs[30_000:]
    right = small["conformal_prediction"].astype(str) == small["cell_type"]
    assert np.mean(~right & (small["conformal_status"] == "confident")) < 0.03
    assert right.mean() > 0.95
