"""A result claims no more than its data allow, and nothing of the user's is lost or ignored."""

from pathlib import Path

import anndata as ad
import numpy as np
import pytest
from simulated import classify, draw, random_hierarchy

import cellconform as cc
from cellconform._report._methods import methods
from cellconform._results import read
from cellconform.conformal import Calibration, Evidence

CD4, CD8 = "CD4-positive, alpha-beta T cell", "CD8-positive, alpha-beta T cell"


@pytest.fixture(scope="module")
def model():
    return cc.tl.fit(cc.datasets.toy(1500), "cell_type")


@pytest.fixture
def query(model):
    return cc.tl.annotate(cc.datasets.toy(1500, rng=1), model, method="flat", shift="none", copy=True)


def guarantee(cells):
    return cells.uns["conformal"]["guarantee"]


def covered(cells):
    sets = cc.get.sets(cells)
    return sets.to_numpy()[np.arange(len(sets)), sets.columns.get_indexer(cells.obs["cell_type"])]


def test_a_sorted_query_has_a_guarantee_only_within_each_type(model, query):
    assert guarantee(query).startswith("Guaranteed")
    one_type = query[query.obs["cell_type"] == CD8].copy()
    assert "another mix of types" in guarantee(cc.tl.annotate(one_type, model, copy=True))
    assert "another mix of types" in guarantee(cc.tl.update_sets(one_type, copy=True))
    assert guarantee(cc.tl.update_sets(one_type, coverage="classwise", copy=True)).startswith("Guaranteed")
    for label, start in ((CD8, "Guaranteed"), ("B cell", "Estimated")):
        weighted = cc.tl.update_sets(one_type, shift="weighted", proportions={label: 1}, copy=True)
        assert guarantee(weighted).startswith(start)


def test_exchangeable_queries_keep_their_guarantee():
    rng, shares = np.random.default_rng(0), [0.5, 0.3, 0.15, 0.04, 0.01]
    hierarchy = random_hierarchy(5, rng)
    sizes = [(n_query, n_calibration) for n_query in (1, 20, 2000) for n_calibration in (30, 500)] * 70
    found = [draw(classify(n, shares, rng)[0], classify(m, shares, rng), hierarchy, method="flat") for n, m in sizes]
    assert np.mean([sets.guarantee.startswith("Guaranteed") for sets in found]) > 0.99


def test_a_sorted_query_is_no_new_donor():
    rng, shares = np.random.default_rng(0), [0.4, 0.3, 0.3]
    probabilities, truth = classify(1200, shares, rng, skill=3)
    donors = Calibration(Evidence(probabilities), truth, np.arange(1200) % 12, held_out_donors=True)
    for mix, start in ((shares, "Guaranteed"), ([1, 0, 0], "Estimated")):
        sets = draw(classify(300, mix, rng, skill=3)[0], donors, random_hierarchy(3, rng), coverage="donor")
        assert sets.guarantee.startswith(start)


def test_novel_cells_are_outside_the_rate(query):
    query.obs.loc[query.obs_names[:615], "conformal_status"] = "novel"
    query.obs.loc[query.obs_names[615:], "conformal_status"] = "ambiguous"
    cc.tl.update_sets(query)
    assert guarantee(query).startswith("Estimated only, because the query seems to hold types")
    assert "41% of the query" in guarantee(query)
    assert "may be only 53%" in guarantee(query)


def test_the_methods_mention_novelty_only_if_it_was_looked_for(model, query):
    model.write("bare", cells=False)
    for fitted, rate, expected in ((model, 0.1, True), (model, 0, False), (cc.read_model("bare"), 0.1, False)):
        cc.tl.annotate(query, fitted, novelty_fdr=rate)
        assert ("novel" in methods(read(query), sampled=False)[0]) == expected


@pytest.mark.parametrize("queue_is_labelled", [False, True])
def test_recalibration_holds_after_a_review_queue(query, queue_is_labelled):
    queued = query.obs_names.isin(cc.tl.review_queue(query, 300))
    rng, rates = np.random.default_rng(0), []
    for _ in range(25):
        labelled = (rng.random(query.n_obs) < 0.15) | (queued & queue_is_labelled)
        query.obs["checked"] = query.obs["cell_type"].where(labelled)
        again = cc.tl.recalibrate(query, "checked", copy=True)
        rates.append(covered(again)[~labelled].mean())
        assert queue_is_labelled or guarantee(again).startswith("Guaranteed")
    assert np.mean(rates) == pytest.approx(0.9, abs=0.015)


def test_cells_that_are_no_random_sample_give_no_guarantee(query):
    obs, queued = query.obs, cc.tl.review_queue(query, 60)
    half_a_queue = obs.index.isin([*queued[:30], *obs.index[:100]])
    for chosen in (half_a_queue, obs["cell_type"] == CD4, obs["conformal_credibility"] > 0.5):
        obs["checked"] = obs["cell_type"].where(chosen)
        assert "do not look like a random sample" in guarantee(cc.tl.recalibrate(query, "checked", copy=True))
    with pytest.warns(UserWarning, match="no random sample"):
        table = cc.tl.proportions(query, label_key="checked").set_index("label")
    assert obs["cell_type"].value_counts(normalize=True)[table.index].between(table["lower"], table["upper"]).all()


def test_recalibration_keeps_classwise_coverage(query):
    cc.tl.update_sets(query, coverage="classwise")
    query.obs["checked"] = query.obs["cell_type"].iloc[:500]
    cc.tl.recalibrate(query, "checked")
    assert read(query).options.coverage == "classwise"


def test_answers_in_our_own_names_are_neither_new_types_nor_misses(query):
    reference = cc.datasets.toy()
    terms = {"B": "B cell"}
    reference.obs["cell_type"] = reference.obs["cell_type"].astype(str).replace({"B cell": "B"})
    truth = query.obs["cell_type"].astype(str)
    broad = {CD4: "T cell", CD8: f"{CD4} or {CD8}"}
    query.obs["expert"] = answers = truth.replace(broad).iloc[:200]
    result = cc.tl.annotate(query, reference, label_key="cell_type", terms=terms, reviewed_key="expert", copy=True)
    sets = cc.get.sets(result).iloc[:200]
    assert set(sets) == set(reference.obs["cell_type"])
    for answer, expected in {"B cell": {"B"}, "T cell": {CD4, CD8}, broad[CD8]: {CD4, CD8}}.items():
        assert (sets[answers == answer] == sets.columns.isin(expected)).all(axis=None)

    cc.tl.annotate(query, reference, label_key="cell_type", terms=terms)
    cc.tl.recalibrate(query, "expert")
    assert (read(query).calibration.truth >= 0).all()
    assert "at times a broader one" in guarantee(query)
    assert "B cell" not in set(cc.tl.proportions(query, label_key="cell_type")["label"])


def test_a_parent_label_in_the_reference_is_met_by_the_labels_below_it(query):
    reference = cc.datasets.toy(1500)
    query.obs["coarse"] = query.obs["cell_type"].astype(str).replace({CD4: "T cell", CD8: "T cell"})
    before = cc.tl.evaluate(query, "coarse")["accuracy"].iloc[0]
    labels = reference.obs["cell_type"].astype(str)
    reference.obs["cell_type"] = labels.mask(labels.index.isin(labels.index[labels == CD4][:20]), "T cell")
    cc.tl.annotate(query, reference, label_key="cell_type")
    assert cc.tl.evaluate(query, "coarse")["accuracy"].iloc[0] == pytest.approx(before, abs=0.02)
    # It is no rival to them, even where other cells have the finer labels.
    query.obs["mixed"] = query.obs["cell_type"].astype(str).replace({CD8: "T cell"})
    assert cc.tl.evaluate(query, "mixed").set_index("group").loc["T cell", "accuracy"] > 0.95


@pytest.mark.parametrize("options", [{"shift": "weighted"}, {"coverage": "classwise"}, {"method": "step"}])
@pytest.mark.filterwarnings("ignore:At alpha")
def test_reviewed_cells_keep_their_label_under_any_option(model, query, options):
    query.obs["expert"] = answers = query.obs["cell_type"].astype(str).iloc[:40].replace({"B cell": "my type"})
    sets = cc.get.sets(cc.tl.annotate(query, model, reviewed_key="expert", copy=True, **options)).iloc[:40]
    assert (sets.to_numpy() == (answers.to_numpy()[:, None] == sets.columns.to_numpy())).all()


def test_the_users_columns_are_not_replaced(query):
    with pytest.raises(ValueError, match="your own column"):
        cc.tl.cut(query, 1, key_added="cell_type")
    cc.tl.cut(query, 1, key_added="coarse")
    query.write_h5ad("cells.h5ad")
    query = ad.read_h5ad("cells.h5ad")
    cc.tl.cut(query, 2, key_added="coarse")
    query.obs["coarse"] = query.obs["conformal_reviewed"] = "mine"
    with pytest.raises(ValueError, match="your own 'conformal_reviewed'"):
        cc.tl.review_queue(query)
    with pytest.raises(ValueError, match="your own column"):
        cc.tl.cut(query, 2, key_added="coarse")


def test_the_users_files_are_not_replaced(model, query):
    query.write_h5ad("cells.h5ad")
    before = Path("cells.h5ad").read_bytes()
    for name, write in {"model": model.write, "page": lambda path: cc.report(query[:50], path)}.items():
        with pytest.raises(ValueError, match="exists and is not a"):
            write("cells.h5ad")
        write(name)
        write(name)
    assert Path("cells.h5ad").read_bytes() == before
