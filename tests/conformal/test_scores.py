"""Fast scores and p-values against slow, obvious ones, and against other packages."""

import itertools
import json
import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from simulated import METHODS, classify, draw, random_hierarchy

import cellconform as cc
from cellconform.conformal import Calibration, Evidence, Moved, SetOptions, _growth, distinct_sets, draw_sets
from cellconform.conformal._curve import Curve, Higher
from cellconform.conformal._scores import choose_score


def fast_scores(probabilities, hierarchy, **options):
    evidence = Evidence(probabilities)
    return choose_score(SetOptions(**options), hierarchy, evidence)(evidence) + 1


def node_sets(hierarchy):
    return [frozenset(np.flatnonzero(row)) for row in hierarchy.members]


@pytest.mark.parametrize("seed", range(5))
def test_climb_follows_its_definition(seed):
    rng = np.random.default_rng(seed)
    hierarchy = random_hierarchy(12, rng)
    probabilities = rng.dirichlet(np.ones(12), 60)
    for p, scores in zip(probabilities, fast_scores(probabilities, hierarchy, method="climb"), strict=True):
        ancestors = sorted((p[sorted(s)].sum(), len(s), sorted(s)) for s in node_sets(hierarchy) if p.argmax() in s)
        first = [next(j for j, entry in enumerate(ancestors) if y in entry[2]) for y in range(12)]
        np.testing.assert_allclose(scores, [ancestors[j - 1][0] if j else -np.inf for j in first])


@pytest.mark.parametrize(("n_labels", "max_terms"), [(9, 1), (9, 2), (9, 3), (14, 2), (70, 2)])
def test_each_ontology_step_is_a_smallest_union(n_labels, max_terms):
    rng = np.random.default_rng(n_labels)
    hierarchy = random_hierarchy(n_labels, rng)
    choices = itertools.combinations_with_replacement(node_sets(hierarchy), max_terms)
    unions = {frozenset().union(*nodes) for nodes in choices}
    probabilities = rng.dirichlet(np.ones(n_labels), 30)
    entries = _growth.Growth(hierarchy.members, max_terms).entry_priority(probabilities, probabilities.argmax(axis=1))
    found = fast_scores(probabilities, hierarchy, max_terms=max_terms)
    for p, scores, entry in zip(probabilities, found, entries, strict=True):
        held, worth = frozenset([p.argmax()]), np.inf
        assert set(np.flatnonzero(scores == -np.inf)) == held
        for level in np.unique(entry)[-2::-1]:
            y = max(set(range(n_labels)) - held, key=p.__getitem__)
            grown = frozenset(np.flatnonzero(entry >= level))
            assert level == p[y]
            assert grown in unions
            assert len(grown) == min(len(union) for union in unions if union >= held | {y})
            worth = min(worth, p[list(grown - held)].mean())
            np.testing.assert_allclose(scores[list(grown - held)], 1 - worth)
            held = grown


def test_ontology_scores_do_not_depend_on_the_cache_or_on_other_cells(monkeypatch):
    rng = np.random.default_rng(0)
    hierarchy = random_hierarchy(20, rng)
    probabilities = rng.multinomial(6, np.full(20, 0.05), 50) / 6
    together = fast_scores(probabilities, hierarchy)
    monkeypatch.setattr(_growth, "_MOST_CACHED", 0)
    score = choose_score(SetOptions(), hierarchy, Evidence(probabilities))
    np.testing.assert_array_equal(together, np.vstack([score(Evidence(row[None])) + 1 for row in probabilities]))


def test_aps_rank_and_step_on_a_small_tree():
    edges = pd.DataFrame([("r", "x"), ("r", "d"), ("x", "y"), ("x", "c"), ("y", "a"), ("y", "b")])
    hierarchy = cc.ontology.build_hierarchy(list("abcd"), ontology=edges.set_axis(["parent", "child"], axis=1))
    p = np.array([[0.5, 0.05, 0.3, 0.15]])
    np.testing.assert_allclose(fast_scores(p, hierarchy, method="rank"), [[-np.inf, 0.5, 0.5, 0.8]])
    np.testing.assert_allclose(fast_scores(p, hierarchy, method="step") - 1, [[-np.inf, 1, 2, 3]])
    draws = (fast_scores(p, hierarchy, method="aps")[0, 1:] - [0.95, 0.5, 0.8]) / p[0, 1:]
    assert 0 < draws[0] < 1
    np.testing.assert_allclose(draws, draws[0])


@pytest.mark.filterwarnings("ignore:.*saturated")
@pytest.mark.parametrize("alpha", [0.05, 0.1, 0.3, 0.7])
def test_flat_sets_use_the_exact_rank(alpha):
    rng = np.random.default_rng(0)
    hierarchy = random_hierarchy(4, rng)
    query = classify(200, [0.25] * 4, rng)[0]
    for n in (1, 8, 9, 19, 29, 99, 100):
        p, truth = classify(n, [0.25] * 4, rng)
        rank = math.ceil((n + 1) * (1 - Fraction(str(alpha))))
        threshold = np.append(np.sort(1 - p[np.arange(n), truth]), np.inf)[rank - 1]
        sets = draw(query, (p, truth), hierarchy, method="flat", alpha=alpha)
        np.testing.assert_array_equal(sets.pvalues > alpha, 1 - query <= threshold)
        np.testing.assert_allclose(sets.thresholds, threshold)


@pytest.mark.parametrize("method", ["flat", "climb", "ontology"])
def test_nearly_saturated_probabilities_do_not_tie(method):
    rng = np.random.default_rng(0)
    hierarchy = random_hierarchy(6, rng)
    p, truth = classify(1500, [1 / 6] * 6, rng)
    sharp = (p / p.max(axis=1, keepdims=True)) ** 60
    sharp /= sharp.sum(axis=1, keepdims=True)
    sets = draw(sharp[500:], (sharp[:500], truth[:500]), hierarchy, method=method)
    assert (sets.pvalues[np.arange(1000), truth[500:]] > 0.1).mean() < 0.94


def test_a_saturated_threshold_warns():
    hierarchy = random_hierarchy(3, np.random.default_rng(0))
    wrong = (np.eye(3)[np.zeros(30, dtype=int)], np.arange(30) % 3)
    with pytest.warns(UserWarning, match="saturated.*no probability"):
        assert (draw(np.eye(3), wrong, hierarchy).pvalues > 0.1).all()


@pytest.mark.filterwarnings("ignore:.*saturated")
@pytest.mark.parametrize("method", [*METHODS, lambda p, hierarchy: -np.log(p)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"shift": "auto"},
        {"shift": "resample", "folds": 3},
        {"shift": "weighted"},
        {"coverage": "classwise"},
        {"coverage": "classwise", "shift": "auto"},
        {"coverage": "donor", "shift": "auto"},
        {"loss": "distance", "shift": "auto"},
        {"loss": "distance", "shift": "weighted"},
    ],
    ids=str,
)
def test_invariants_of_every_combination(method, options):
    rng = np.random.default_rng(1)
    hierarchy = random_hierarchy(7, rng)
    p, truth = classify(400, [1 / 7] * 7, rng)
    calibration = Calibration(Evidence(p), truth, np.arange(400) % 20, held_out_donors=True)
    query = Evidence(classify(150, [0.4] + [0.1] * 6, rng)[0], blank=np.arange(150) < 3)
    strict, loose = (
        draw_sets(
            query, calibration, hierarchy, SetOptions(alpha, method, **{"shift": "none"} | options), moved=Moved(2)
        )
        for alpha in (0.1, 0.3)
    )
    np.testing.assert_array_equal(strict.pvalues, loose.pvalues)
    assert ((strict.pvalues >= 0) & (strict.pvalues <= 1)).all()
    assert (strict.pvalues[:3] == 1).all()
    if method != "flat" or options.get("shift") == "auto":
        assert (strict.pvalues[np.arange(150), query.probabilities.argmax(axis=1)] == 1).all()
    if method in ("ontology", "rank"):
        pairs = itertools.product(node_sets(hierarchy), repeat=2)
        shapes = {a | b for a, b in pairs} if method == "ontology" else set(node_sets(hierarchy))
        assert {frozenset(np.flatnonzero(row)) for row in loose.pvalues > 0.3} <= shapes
    if "loss" not in options:
        flat = SetOptions(method="flat", **{"shift": "none"} | {k: v for k, v in options.items() if v != "auto"})
        ranked = np.sort(draw_sets(query, calibration, hierarchy, flat).pvalues, axis=1)
        np.testing.assert_array_equal(strict.credibility, ranked[:, -1])
        np.testing.assert_array_equal(strict.confidence, 1 - ranked[:, -2])


def test_stopping_the_growth_early_changes_no_pvalue():
    rng = np.random.default_rng(0)
    hierarchy = random_hierarchy(20, rng)
    p, truth = classify(5300, [0.05] * 20, rng, skill=3)
    scores = fast_scores(p, hierarchy)
    own = scores[np.arange(300), truth[:300]]
    expected = (1 + (own >= scores[300:, :, None]).sum(axis=2)) / 301
    np.testing.assert_array_equal(draw(p[300:], (p[:300], truth[:300]), hierarchy).pvalues, expected)


def test_strangeness_is_the_flat_score():
    rng = np.random.default_rng(0)
    p, truth = classify(120, [1 / 3] * 3, rng)
    evidence = Evidence(p, strangeness=rng.exponential(size=p.shape))
    options = SetOptions(method="flat", coverage="classwise", shift="none")
    sets = draw_sets(evidence[100:], Calibration(evidence[:100], truth[:100]), random_hierarchy(3, rng), options)
    for y in range(3):
        own = evidence.strangeness[:100][truth[:100] == y, y]
        expected = (1 + (own >= evidence.strangeness[100:, [y]]).sum(axis=1)) / (len(own) + 1)
        np.testing.assert_array_equal(sets.pvalues[:, y], expected)


def test_distinct_sets_of_many_labels():
    rng = np.random.default_rng(0)
    sets = rng.random((500, 150)) < 0.004
    distinct, codes = distinct_sets(sets)
    np.testing.assert_array_equal(distinct[codes], sets)
    assert len(distinct) == len(np.unique(sets, axis=0))


def test_flat_sets_agree_with_mapie():
    from mapie.classification import SplitConformalClassifier
    from sklearn.linear_model import LogisticRegression

    rng = np.random.default_rng(0)
    x, y = classify(2300, [0.2] * 5, rng)
    model = LogisticRegression().fit(x[:300], y[:300])
    mapie = SplitConformalClassifier(model, confidence_level=0.9, conformity_score="lac", prefit=True)
    theirs = mapie.conformalize(x[300:1300], y[300:1300]).predict_set(x[1300:])[1][:, :, 0]
    p = model.predict_proba(x)
    ours = draw(p[1300:], (p[300:1300], y[300:1300]), random_hierarchy(5, rng), method="flat").pvalues > 0.1
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("alpha", [0.05, 0.1, 0.2])
@pytest.mark.parametrize(("method", "column"), [("climb", "graph"), ("flat", "flat")])
def test_sets_equal_those_of_scconform(data, alpha, method, column):
    folder = data / "scconform"
    held_out, query = (pd.read_csv(folder / f"open_{name}.csv") for name in ("calibration", "query"))
    expected = pd.read_csv(folder / "open_expected.csv", keep_default_na=False)[f"{column}_{alpha}"]
    listed = json.loads((folder / "open_thresholds.json").read_text())["alpha"][str(alpha)]
    cells = AnnData(obs=pd.DataFrame(index=query.index.astype(str)))
    cc.tl.prediction_sets(
        cells,
        query.drop(columns="label"),
        calibration_probabilities=held_out.drop(columns="label"),
        calibration_labels=held_out["label"],
        ontology=folder / "ileum_hierarchy.csv",
        alpha=alpha,
        method=method,
    )
    sets = cc.get.sets(cells)
    ours = [set(sets.columns[row]) for row in sets.to_numpy()]
    differing = [row for row, text in enumerate(expected) if set(filter(None, text.split("|"))) != ours[row]]
    assert differing == listed[f"rows_where_exact_{column}_differs"]
    np.testing.assert_allclose(cells.uns["conformal"]["thresholds"], listed[f"exact_{column}_threshold"], atol=1e-7)


def test_a_shared_curve_gives_what_a_merged_one_does():
    rng = np.random.default_rng(0)
    shared, own = (Curve.of_tail(rng.random(n).round(2), rng.random(n), total=n / 2, own=1) for n in (500, 30))
    lazy, merged, scores = Higher(shared, own), shared.maximum(own), np.linspace(-0.1, 1.1, 241).round(3)
    np.testing.assert_array_equal(lazy(scores), merged(scores))
    for alpha in (0.001, 0.1, 0.5, shared.values[40], 1):
        ends = np.concatenate([[-np.inf], merged.knots, [np.inf]])
        assert lazy.threshold(alpha) == merged.threshold(alpha) == ends[np.count_nonzero(merged.values > alpha)]


def test_rounding_a_curve_changes_no_set_at_an_alpha_of_three_digits():
    rng = np.random.default_rng(0)
    alphas = [float(f"{digits}e-{power}") for digits in range(100, 1000) for power in (3, 4, 5)]
    values = np.concatenate([alphas, np.nextafter(alphas, 0), np.nextafter(alphas, 1), rng.random(50_000) ** 4, [0, 1]])
    exact = Curve(np.arange(len(values) - 1.0), np.sort(values)[::-1])
    rounded = exact.rounded_up()
    assert len(rounded.knots) < len(exact.knots) / 5
    assert (rounded(exact.knots) >= exact(exact.knots)).all()
    assert [rounded.threshold(alpha) for alpha in alphas] == [exact.threshold(alpha) for alpha in alphas]


@pytest.mark.parametrize("knots", [[], [0.0], [-np.inf, -1, 2], [-1, 2, np.inf]])
def test_a_curve_is_a_plain_search_among_its_knots(knots):
    curve = Curve(np.array(knots, float), np.linspace(1, 0.1, len(knots) + 1))
    scores = np.array([[-np.inf, -2, -1, 0], [1, 2, 3, np.inf]]).T
    np.testing.assert_array_equal(curve(scores), curve.values[curve.knots.searchsorted(scores)])
