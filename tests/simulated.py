"""Simulated classifier output and random hierarchies, for the tests of sets."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

import cellconform as cc
from cellconform.conformal import Calibration, Evidence, SetOptions, draw_sets

METHODS = ["flat", "ontology", "climb", "aps", "step", "rank"]


def random_graph(n_labels, rng):
    """A parent,child table in which some nodes have two parents."""
    n_inner = max(2, n_labels * 2 // 3)
    edges = set()
    for child in range(1, n_inner + n_labels):
        name = f"n{child}" if child < n_inner else f"t{child - n_inner}"
        edges |= {(f"n{parent}", name) for parent in rng.integers(min(child, n_inner), size=1 + (rng.random() < 0.3))}
    return pd.DataFrame(sorted(edges), columns=["parent", "child"])


def random_hierarchy(n_labels, rng):
    return cc.ontology.build_hierarchy([f"t{i}" for i in range(n_labels)], ontology=random_graph(n_labels, rng))


def classify(n_cells, shares, rng, skill=1.5):
    """Probabilities and true labels. Skill may differ between labels, and is 0 for a useless classifier."""
    truth = rng.choice(len(shares), n_cells, p=shares)
    odds = np.exp(1.5 * (rng.normal(size=(n_cells, len(shares))) + np.eye(len(shares))[truth] * skill))
    return odds / odds.sum(axis=1, keepdims=True), truth


def draw(query, labelled, hierarchy, *, moved=None, shift="none", **options):
    """Sets for an array of probabilities, given a Calibration or a pair of probabilities and labels."""
    if not isinstance(labelled, Calibration):
        labelled = Calibration(Evidence(labelled[0]), labelled[1])
    query = query if isinstance(query, Evidence) else Evidence(query)
    return draw_sets(query, labelled, hierarchy, SetOptions(shift=shift, **options), moved=moved)


def covered(sets, truth, alpha=0.1):
    return sets.pvalues[np.arange(len(truth)), truth] > alpha


def inputs(labels=("t0", "t1", "t2", "t3", "t4"), n_cells=200, seed=0, skill=1.5):
    """Cells with obs["truth"], their probabilities, and the other arguments of prediction_sets."""
    rng, labels = np.random.default_rng(seed), np.array(labels, dtype=object)
    shares = np.full(len(labels), 1 / len(labels))
    (query, truth), (held_out, held_out_truth) = classify(n_cells, shares, rng, skill), classify(300, shares, rng)
    cells = AnnData(obs=pd.DataFrame({"truth": labels[truth]}, index=[f"cell{i}" for i in range(n_cells)]))
    arguments = {
        "calibration_probabilities": pd.DataFrame(held_out, columns=labels),
        "calibration_labels": labels[held_out_truth],
        "ontology": "learned",
    }
    return cells, pd.DataFrame(query, index=cells.obs_names, columns=labels), arguments


def annotated(labels=("t0", "t1", "t2", "t3", "t4"), n_cells=200, seed=0, skill=1.5, **options):
    cells, probabilities, arguments = inputs(labels, n_cells, seed, skill)
    cc.tl.prediction_sets(cells, probabilities, **arguments | options)
    return cells


def blobs(rng, n, shares=(0.5, 0.3, 0.2), width=20):
    labels = rng.choice(3, n, p=shares)
    return (2 * np.eye(3, width)[labels] + rng.normal(size=(n, width))).astype(np.float32), labels


TYPES = np.array(["a", "b", "c", "d", "new"])
SHARES = (0.4, 0.3, 0.2, 0.1, 0)
N_GENES = 120


def counts(rng, n, *, shares=SHARES, donors=None, donor_effect=0.0, depth=1.0):
    """Independent cells of four types, with 10 markers each. Type "new" has markers of its own."""
    labels = rng.choice(5, n, p=shares)
    donor = np.zeros(n, int) if donors is None else rng.integers(donors, size=n)
    markers = (np.arange(N_GENES) // 10 == labels[:, None]) * np.where(labels == 4, 1.6, 0.65)[:, None]
    effects = rng.normal(0, donor_effect, (donor.max() + 1, N_GENES))[donor]
    drawn = rng.poisson(depth * np.exp(markers + effects)).astype("f")
    obs = pd.DataFrame({"cell_type": TYPES[labels], "donor": donor}, index=np.arange(n).astype(str))
    return AnnData(sparse.csr_array(drawn), obs, pd.DataFrame(index=[f"g{i}" for i in range(N_GENES)]))
