"""Each guarantee, by simulation."""

from decimal import ROUND_CEILING, Context

import numpy as np
import pytest
from scipy import stats
from simulated import METHODS, classify, covered, draw, random_hierarchy

from cellconform.conformal import Calibration, Evidence, Moved, SetOptions

EVEN = np.full(5, 0.2)
TILTED = np.array([0.6, 0.1, 0.1, 0.1, 0.1])
FIRST_IS_HARD = np.array([0.5, 2.2, 2.2, 2.2, 2.2])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def hierarchy():
    return random_hierarchy(5, np.random.default_rng(3))


@pytest.mark.parametrize("skill", [1.2, 0], ids=["good", "useless"])
@pytest.mark.parametrize("method", ["flat", "ontology", "climb"])
def test_coverage_follows_the_beta_law(hierarchy, rng, method, skill):
    rates = []
    for _ in range(200):
        query, truth = classify(2000, EVEN, rng, skill)
        rates.append(covered(draw(query, classify(49, EVEN, rng, skill), hierarchy, method=method), truth).mean())
    assert stats.kstest(rates, stats.beta(45, 5).cdf).pvalue > 0.005


@pytest.mark.filterwarnings("ignore:.*saturated")
@pytest.mark.parametrize("method", METHODS)
def test_classwise_covers_each_type_under_label_shift(hierarchy, rng, method):
    query, truth = classify(10_000, TILTED, rng, FIRST_IS_HARD)
    options = {"method": method, "coverage": "classwise"}
    hits = [
        covered(draw(query, classify(300, EVEN, rng, FIRST_IS_HARD), hierarchy, **options), truth) for _ in range(30)
    ]
    assert (np.bincount(truth, np.mean(hits, axis=0)) / np.bincount(truth) > 0.875).all()


@pytest.mark.parametrize("shift", ["none", "auto"])
def test_a_rare_type_does_not_enter_every_set(hierarchy, rng, shift):
    shares = [0.25, 0.25, 0.25, 0.245, 0.005]
    query, labelled = classify(2000, shares, rng, 2.5)[0], classify(500, shares, rng, 2.5)
    sets = draw(query, labelled, hierarchy, coverage="classwise", shift=shift)
    marginal = draw(query, labelled, hierarchy, method="flat", shift=shift)
    assert (sets.pvalues[:, 4] > 0.1).mean() < 1.5 * (marginal.pvalues[:, 4] > 0.1).mean() < 0.25
    assert sets.diagnostics["too_rare"] == ["t4"]
    assert "'t4'" in sets.guarantee
    assert "no guarantee of their own" in sets.guarantee


def test_under_covered_types_are_named_only_when_they_are(hierarchy, rng):
    def named(skill):
        labelled = classify(1000, EVEN, rng, skill)
        return draw(labelled[0][:1], labelled, hierarchy).diagnostics["under_covered"]

    assert named(FIRST_IS_HARD) == ["t0"]
    assert sum(bool(named(1.5)) for _ in range(40)) <= 4


def donors_calibration(n_donors, rng, *, held_out=True):
    """Donors differ in how well they are classified, and the easy ones have more cells."""
    skills = rng.uniform(0, 2.5, n_donors)
    parts = [classify(int(10 + 40 * skill**2), EVEN, rng, skill) for skill in skills]
    donors = np.repeat(np.arange(n_donors), [len(truth) for _, truth in parts])
    probabilities, truth = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    return Calibration(Evidence(probabilities), truth, donors, held_out)


def test_donor_coverage_holds_for_a_new_donor(hierarchy, rng):
    rates = {"donor": [], "marginal": []}
    for _ in range(200):
        calibration = donors_calibration(30, rng)
        query, truth = classify(200, EVEN, rng, rng.uniform(0, 2.5))
        for coverage, found in rates.items():
            found.append(covered(draw(query, calibration, hierarchy, method="flat", coverage=coverage), truth).mean())
    assert 0.9 < np.mean(rates["donor"]) < 0.95
    assert np.mean(rates["marginal"]) < 0.85


def test_nine_donors_give_the_largest_score_and_fewer_are_approximate(hierarchy, rng):
    query, nine = classify(10, EVEN, rng)[0], donors_calibration(9, rng)
    sets = draw(query, nine, hierarchy, method="flat", coverage="donor")
    assert sets.guarantee.startswith("Guaranteed")
    np.testing.assert_allclose(sets.thresholds, 1 - nine.evidence.probabilities[np.arange(len(nine)), nine.truth].min())
    for calibration in (donors_calibration(8, rng), donors_calibration(12, rng, held_out=False)):
        sets = draw(query, calibration, hierarchy, coverage="donor")
        assert "approximate" in sets.guarantee
        assert "Guaranteed" not in sets.guarantee
        assert (sets.thresholds < 1).all()


@pytest.mark.parametrize(
    ("options", "low", "claim"),
    [
        ({"shift": "weighted", "proportions": TILTED}, 0.893, "Guaranteed"),
        ({"shift": "weighted"}, 0.88, "Estimated"),
        ({"shift": "resample", "proportions": TILTED}, 0.885, "Estimated"),
        ({"shift": "resample"}, 0.8, "Estimated"),
    ],
    ids=["weighted oracle", "weighted", "resampled oracle", "resampled"],
)
@pytest.mark.parametrize("method", ["flat", "ontology"])
def test_label_shift_is_corrected(hierarchy, rng, method, options, low, claim):
    skill, plain, corrected = np.array([1.3, 2.2, 2.2, 2.2, 2.2]), [], []
    for _ in range(30):
        labelled, (query, truth) = classify(1000, EVEN, rng, skill), classify(1500, TILTED, rng, skill)
        sets = draw(query, labelled, hierarchy, method=method, **options)
        corrected.append(covered(sets, truth).mean())
        plain.append(covered(draw(query, labelled, hierarchy, method=method), truth).mean())
    assert np.mean(plain) + 0.01 < np.mean(corrected)
    assert low < np.mean(corrected) < 0.92
    assert sets.guarantee.startswith(claim)


def test_weighted_pvalues_follow_their_formula(hierarchy, rng):
    (p, truth), query = classify(200, [0.4, 0.3, 0.2, 0.1, 0], rng), classify(20, EVEN, rng)[0]
    with pytest.warns(UserWarning, match="every set holds 't4'"):
        sets = draw(query, (p, truth), hierarchy, method="flat", shift="weighted", proportions=TILTED)
    ratio = TILTED[:4] / (np.bincount(truth) / 200)
    heavier = (p[np.arange(200), truth] <= query[:, :4, None]) @ ratio[truth]
    np.testing.assert_allclose(sets.pvalues[:, :4], (ratio + heavier) / (ratio + ratio[truth].sum()))
    assert (sets.pvalues[:, 4] == 1).all()


def test_em_finds_the_proportions_with_an_overconfident_classifier(hierarchy, rng):
    (p, truth), query = classify(4000, EVEN, rng), classify(4000, TILTED, rng)[0]
    p, query = (values**3 / (values**3).sum(axis=1, keepdims=True) for values in (p, query))
    estimate = draw(query, (p, truth), hierarchy, shift="weighted").diagnostics["estimated_proportions"]
    np.testing.assert_allclose(estimate, TILTED, atol=0.03)


@pytest.mark.parametrize("method", ["flat", "ontology", "climb"])
def test_risk_is_controlled_and_tight(hierarchy, rng, method):
    table = hierarchy.distances() / hierarchy.distances().max()
    risks = []
    for _ in range(100):
        query, truth = classify(500, EVEN, rng)
        sets = draw(query, classify(200, EVEN, rng), hierarchy, method=method, loss="distance", alpha=0.05)
        risks.append(np.where(sets.pvalues > 0.05, table[truth], 1).min(axis=1).mean())
    assert 0.042 < np.mean(risks) < 0.053


def test_miscoverage_as_a_table_or_a_function_gives_the_usual_pvalues(hierarchy, rng):
    query, labelled = classify(50, EVEN, rng)[0], classify(100, EVEN, rng)
    labelled[1][:3] = -1
    usual = draw(query, labelled, hierarchy).pvalues
    for loss in (1 - np.eye(5), lambda true, labels: float(true not in labels)):
        np.testing.assert_array_equal(draw(query, labelled, hierarchy, loss=loss).pvalues, usual)
    with pytest.raises(ValueError, match="never rises"):
        draw(query, labelled, hierarchy, loss=lambda true, labels: len(labels) / 5)


def test_the_guard_follows_its_formula_and_only_widens(hierarchy, rng):
    query, labelled = classify(300, EVEN, rng, 0.5)[0], classify(300, EVEN, rng, 2.5)
    plain = draw(query, labelled, hierarchy, method="flat").pvalues
    guarded = draw(query, labelled, hierarchy, method="flat", shift="auto", moved=Moved(inflation=1.7))
    mass = (query.ravel() <= query[:, :, None]) @ query.ravel() / 300
    size = np.maximum((query.ravel() > query[:, :, None]).sum(axis=2) / 300, 1)
    three_digits_up = np.vectorize(lambda value: float(Context(3, ROUND_CEILING).create_decimal(str(value))))
    expected = np.maximum(plain, three_digits_up(np.minimum(1, (1 + 0.7 / size) * mass.round(9))))
    for pvalues in (plain, expected):
        pvalues[np.arange(300), query.argmax(axis=1)] = 1
    np.testing.assert_allclose(guarded.pvalues, expected, atol=1e-9)
    assert guarded.diagnostics["guard_widening"] == pytest.approx(((expected > 0.1).sum() - (plain > 0.1).sum()) / 300)


def test_unfamiliar_cells_are_covered_and_do_not_widen_the_others_sets(hierarchy, rng):
    clear, doubtful = classify(2000, EVEN, rng, 3)[0], rng.dirichlet(np.ones(5), 2000)
    truth = rng.multinomial(1, doubtful).argmax(axis=1)
    labelled, options = classify(1000, EVEN, rng, 3), {"method": "flat", "shift": "auto"}
    together = Evidence(np.vstack([clear, doubtful]), unseen=np.repeat([0, 0.9], 2000))
    pvalues = draw(together, labelled, hierarchy, **options).pvalues
    np.testing.assert_allclose(pvalues[:2000], draw(clear, labelled, hierarchy, **options).pvalues)
    assert np.mean(pvalues[2000 + np.arange(2000), truth] > 0.1) > 0.88


@pytest.mark.parametrize(("n_labels", "is_limited"), [(12, True), (30, False)])
def test_the_default_limits_terms_only_with_few_labels(rng, n_labels, is_limited):
    hierarchy, shares = random_hierarchy(n_labels, rng), np.full(n_labels, 1 / n_labels)
    (query, truth), labelled = classify(2000, shares, rng, 1.5), classify(2000, shares, rng, 1.5)
    default, limited = (draw(query, labelled, hierarchy, **given).pvalues > 0.1 for given in ({}, {"max_terms": 2}))
    assert np.array_equal(default, limited) if is_limited else default.sum() < 0.9 * limited.sum()
    assert default[np.arange(2000), truth].mean() == pytest.approx(0.9, abs=0.025)


@pytest.mark.parametrize("coverage", ["marginal", "classwise"])
def test_a_floor_rules_nothing_out_and_an_adapted_model_claims_no_guarantee(hierarchy, rng, coverage):
    moved = Moved(floor=1, adapted=True, caveats=("Another species.",))
    query, labelled = classify(50, EVEN, rng)[0], classify(300, EVEN, rng)
    sets = draw(query, labelled, hierarchy, shift="auto", coverage=coverage, moved=moved)
    assert (sets.pvalues == 1).all()
    assert sets.guarantee.startswith("Estimated")
    assert sets.guarantee.endswith("Another species.")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 1}, "alpha"),
        ({"alpha": float("nan")}, "alpha"),
        ({"method": "graph"}, "method must be one of"),
        ({"max_terms": 0}, "max_terms"),
        ({"shift": "weighted", "coverage": "classwise"}, "shift='weighted'.*coverage='classwise'"),
        ({"shift": "resample", "coverage": "donor"}, "shift='resample'.*coverage='donor'"),
        ({"proportions": {"a": 1}}, "proportions has no effect"),
        ({"folds": 5}, "folds"),
        ({"loss": "distance", "coverage": "classwise"}, "loss.*classwise"),
    ],
)
def test_senseless_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        SetOptions(**options)
