"""Each step of the correction, against the same transfer without it."""

import json
from functools import cache

import anndata as ad
import numpy as np
import pytest
from scipy import sparse
from simulated import counts

import cellconform as cc
from cellconform._shift._correct import Correction
from cellconform._shift._strengths import Strengths
from cellconform._tuned import TUNED


def accuracy(query, reference, **options):
    done = cc.tl.annotate(query, reference, label_key="cell_type", ontology="learned", copy=True, **options)
    return np.mean(done.obs["conformal_prediction"].astype(str) == done.obs["cell_type"].astype(str))


def test_offsets_take_off_a_batch_effect_whatever_the_proportions():
    rng = np.random.default_rng(0)
    pairs = [
        (counts(rng, 800, shares=(0.05, 0.15, 0.3, 0.5, 0), donor_effect=0.9, depth=3), counts(rng, 1000, depth=3))
        for _ in range(3)
    ]
    errors = [1 - np.mean([accuracy(*pair, integrate=how) for pair in pairs]) for how in ("auto", "none")]
    assert errors[0] < errors[1] / 2


def test_neighbours_keep_a_sorted_sample_from_being_split(monkeypatch):
    rng = np.random.default_rng(0)
    query, reference = counts(rng, 800, shares=(0, 1, 0, 0, 0), donor_effect=0.3), counts(rng, 1500)
    with_neighbours = accuracy(query, reference)
    monkeypatch.setattr(TUNED, "neighbour_share", 0)
    assert with_neighbours > 0.9 > accuracy(query, reference)


def test_a_stimulus_is_taken_off_as_far_as_cells_responded(monkeypatch):
    rng = np.random.default_rng(0)
    query, reference = counts(rng, 1200, depth=3), counts(rng, 1500, depth=3)
    # Two types raise 30 genes that mark no type, and half of the markers of "b".
    responds = query.obs["cell_type"].isin(["a", "c"])
    raised = np.isin(np.arange(query.n_vars), [*range(10, 15), *range(90, 120)])
    query.X = sparse.csr_array(query.X * np.where(np.outer(responds, raised), 3, 1), dtype=np.float32)
    whole = accuracy(query, reference)
    monkeypatch.setattr(Strengths, "__call__", lambda *_: 0)
    assert 1 - whole < (1 - accuracy(query, reference)) / 2


def test_a_label_is_absent_only_if_another_offset_would_not_bring_it_back(monkeypatch):
    rng, found = np.random.default_rng(0), []
    views = Correction.views
    monkeypatch.setattr(Correction, "views", lambda self, *given: found.append(self) or views(self, *given))
    for _ in range(4):
        accuracy(counts(rng, 600, shares=(0.8, 0.2, 0, 0, 0), donor_effect=0.6, depth=0.5), counts(rng, 1000))
    _, present, *absent = np.mean([correction.presence for correction in found], axis=0)
    assert present > -0.15
    assert max(absent) < -0.4


@cache
def transfer(data, name):
    def side(file, rename=None, cells=None):
        found = ad.read_h5ad(data / f"{file}.h5ad")
        found = found[found.obs.eval(cells).to_numpy()].copy() if cells else found
        if rename:
            found.obs["cell_type"] = found.obs["cell_type"].astype(str).map(rename)
        return found[found.obs["cell_type"].notna()].copy()

    entry = next(each for each in json.loads((data / "transfers.json").read_text("utf-8")) if each["name"] == name)
    query, reference = side(**entry["query"]), side(**entry["reference"])
    return query[query.obs["cell_type"].isin(reference.obs["cell_type"])].copy(), reference


@pytest.mark.parametrize(
    ("name", "without", "loss"),
    [
        ("cortex/nuclei-to-seqfish", {"least_gain": 1}, 0.1),
        ("pancreas/adult-to-embryo", {"neighbour_view": 0, "discriminant_view": 0}, 0.005),
        ("gut/samples", {"presence_view": 0}, 0.005),
    ],
)
def test_a_real_transfer_is_worse_without_the_step(data, monkeypatch, name, without, loss):
    whole = accuracy(*transfer(data, name))
    for constant, value in without.items():
        monkeypatch.setattr(TUNED, constant, value)
    assert accuracy(*transfer(data, name)) < whole - loss
