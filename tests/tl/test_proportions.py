import numpy as np
import pandas as pd
import pytest
from handmade import annotated
from scipy.stats import hypergeom

import cellconform as cc
from cellconform.conformal._composition import sampled_shares


def draw_shares(probabilities, truth, n_sampled, rng):
    sampled = rng.permutation(len(truth)) < n_sampled
    return sampled_shares(probabilities, np.where(sampled, truth, -1), sampled, n_labels=truth.max() + 1, alpha=0.1)


@pytest.mark.parametrize("classifier", ["good", "useless", "confidently wrong"])
def test_intervals_hold_every_share_whatever_the_classifier(classifier):
    rng = np.random.default_rng(0)
    counts = np.array([600, 300, 70, 25, 5])
    truth = np.repeat(np.arange(5), counts)
    favoured = {"good": truth, "useless": rng.integers(5, size=1000), "confidently wrong": (truth + 1) % 5}[classifier]
    weights = np.exp(5 * np.eye(5)[favoured] + 1.5 * rng.normal(size=(1000, 5)))
    probabilities = weights / weights.sum(axis=1, keepdims=True)
    estimate, lower, upper = np.stack([draw_shares(probabilities, truth, 150, rng) for _ in range(500)], axis=1)
    shares = counts / 1000
    assert ((lower <= shares) & (shares <= upper)).mean(axis=0).min() >= 0.88
    assert ((lower <= estimate) & (estimate <= upper)).all()
    np.testing.assert_allclose(estimate.sum(axis=1), 1)
    if classifier == "good":
        _, low, high = np.stack([draw_shares(np.zeros((1000, 1)), truth, 150, rng) for _ in range(100)], axis=1)
        assert (upper - lower).mean() < 0.7 * (high - low).mean()


@pytest.mark.parametrize("hits", [0, 1, 4, 30, 149, 150])
def test_one_stratum_gives_the_exact_hypergeometric_interval(hits):
    truth = np.repeat([0, 1, -1], [hits, 150 - hits, 850])
    shares = sampled_shares(np.zeros((1000, 1)), truth, truth >= 0, n_labels=2, alpha=0.1)
    law = hypergeom(1000, np.arange(1001), 150)
    exact = np.flatnonzero((law.cdf(hits) > 0.05) & (law.sf(hits - 1) > 0.05))
    assert exact[0] - 2 <= round(1000 * shares.lower[0]) <= exact[0]
    assert exact[-1] <= round(1000 * shares.upper[0]) <= exact[-1] + 2


def test_fully_labelled_cells_leave_no_doubt_and_new_labels_get_rows():
    adata = annotated(["B"] * 6 + ["mono"] * 3 + ["novel"])
    table = cc.tl.proportions(adata, label_key="kind").set_index("label")
    for column in ("estimate", "lower", "upper"):
        assert table[column].to_dict() == {"CD4": 0, "B": 0.6, "CD8": 0, "mono": 0.3, "novel": 0.1}


def test_reviewed_cells_count_only_for_themselves():
    adata = annotated(["B"] * 200)
    adata.obs["known"] = ["mono"] * 20 + ["B"] * 40 + [None] * 140
    adata.obs["conformal_reviewed"] = np.arange(200) < 20
    table = cc.tl.proportions(adata, label_key="known").set_index("label")
    assert table.loc["mono", "estimate"] == table.loc["mono", "lower"] == 0.1
    adata.obs["conformal_reviewed"] = np.arange(200) < 60
    with pytest.raises(ValueError, match="review queue"):
        cc.tl.proportions(adata, label_key="known")


def test_a_sample_without_labelled_cells_gets_a_marked_range():
    adata = annotated(["B"] * 20 + ["mono"] * 20)
    adata.obs["known"] = ["B"] * 5 + [None] * 35
    table = cc.tl.proportions(adata, groupby="kind", label_key="known")
    # The column "kind" is taken, so the groups go under "group".
    assert table.groupby("group")["kind"].first().to_dict() == {"B": "confidence interval", "mono": "estimated range"}
    np.testing.assert_allclose(table.groupby("group")["estimate"].sum(), 1)


def test_the_range_spans_every_reading_of_the_sets():
    adata = annotated(["CD4"] * 30 + ["T"] * 40 + ["B"] * 20 + ["novel"] * 10)
    table = cc.tl.proportions(adata).set_index("label")
    assert table["estimate"].to_dict() == {"CD4": 0.7, "B": 0.2, "CD8": 0, "mono": 0, "novel": 0.1}
    assert table.loc["CD4", "lower"] <= 0.3
    assert table.loc["CD4", "upper"] >= 0.8
    assert table.loc["CD8", "upper"] >= 0.4
    assert table.loc["mono", "upper"] < 0.15
    assert table.loc["novel", "lower"] == 0


def test_unfamiliar_cells_may_be_novel_or_of_their_type():
    adata = annotated(["B"] * 50 + ["mono"] * 40 + ["novel"] * 10)
    before = cc.tl.proportions(adata).set_index("label")
    adata.obs["conformal_reason"] = pd.Categorical(np.where(adata.obs["kind"] == "mono", "unfamiliar", ""))
    after = cc.tl.proportions(adata).set_index("label")
    assert before.loc["novel", "upper"] < 0.3 < 0.5 < after.loc["novel", "upper"]
    assert after.loc["mono", "lower"] == 0 < before.loc["mono", "lower"]
    assert after["estimate"].equals(before["estimate"])
    assert after.loc["B"].equals(before.loc["B"])


@pytest.mark.parametrize("alpha", [0, 1, "0.1", float("nan")])
def test_bad_alpha_is_refused(alpha):
    with pytest.raises(ValueError, match="alpha"):
        cc.tl.proportions(annotated(["B"]), alpha=alpha)
