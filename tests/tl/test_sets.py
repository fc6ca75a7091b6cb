"""The tools that draw, redraw, cut and score sets."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from simulated import annotated, inputs

import cellconform as cc

CD4, CD8 = "CD4-positive, alpha-beta T cell", "CD8-positive, alpha-beta T cell"
BLOOD = [CD4, CD8, "B cell", "monocyte"]


def test_the_order_and_scale_of_the_tables_do_not_matter(caplog):
    cells, probabilities, arguments = inputs()
    held_out = arguments["calibration_probabilities"]
    arguments["calibration_probabilities"] = held_out.iloc[:, ::-1] * 3
    arguments["calibration_labels"] = pd.Series(arguments["calibration_labels"], dtype="category")
    copy = cc.tl.prediction_sets(cells, probabilities.iloc[::-1] / 2, copy=True, **arguments)
    assert cc.get.sets(copy).equals(cc.get.sets(annotated()))
    assert "Renormalised" in caplog.text
    assert not cells.uns


def test_integer_labels_an_absent_label_exact_values_and_empty_rows():
    cells = AnnData(obs=pd.DataFrame(index=list("abc")))
    cc.tl.prediction_sets(
        cells,
        pd.DataFrame([[1, 0, 0], [0.5, 0.5, 0], [0, 0, 0]]),
        calibration_probabilities=pd.DataFrame([[1, 0, 0], [0.5, 0.5, 0]] * 10 + [[0, 0, 1]]),
        calibration_labels=[0, 1] * 10 + [np.nan],
    )
    assert list(cells.obs["conformal_set"]) == ["0", "0, 1", "0, 1, 2"]
    assert list(cells.obs["conformal_status"]) == ["confident", "ambiguous", "inconclusive"]


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda table: table - 0.1, {}, "negative"),
        (lambda table: table.mask(table > 0.9), {}, "NaN"),
        (lambda table: table.iloc[1:], {}, "199 rows for 200"),
        (lambda table: table.rename(index=str.upper), {}, "cannot be matched"),
        (lambda table: table.iloc[:, 1:], {}, "only one has 't0'"),
        (lambda table: table.assign(t0="text"), {}, "only numbers"),
        (lambda table: table.to_numpy(), {}, "DataFrame"),
        (lambda table: table, {"calibration_labels": ["x"] * 300}, "none of the columns"),
        (lambda table: table, {"coverage": "donor"}, "calibration_donors"),
        (lambda table: table, {"shift": "weighted", "proportions": {"x": 1}}, "proportions names 'x'"),
        (lambda table: table, {"method": lambda p, hierarchy: p[:, 0]}, "each cell and label"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(spoil, options, message):
    cells, probabilities, arguments = inputs()
    with pytest.raises(ValueError, match=message):
        cc.tl.prediction_sets(cells, spoil(probabilities), **arguments | options)
    assert (list(cells.obs), list(cells.obsm), list(cells.uns)) == (["truth"], [], [])


@pytest.mark.parametrize(
    "change",
    [{"alpha": 0.3}, {"method": "aps"}, {"coverage": "classwise"}, {"coverage": "donor"}, {"shift": "resample"}],
    ids=str,
)
def test_updating_equals_drawing_afresh(change):
    donors = {"calibration_donors": np.arange(300) % 12}
    cells = annotated(**donors)
    cc.tl.update_sets(cells, **change)
    fresh = annotated(**donors, **change)
    assert cc.get.pvalues(cells).equals(cc.get.pvalues(fresh))
    assert cells.uns["conformal"]["guarantee"] == fresh.uns["conformal"]["guarantee"]


def test_an_own_score_has_to_be_passed_again():
    cells = annotated(method=lambda p, hierarchy: -p, loss="distance")
    with pytest.raises(ValueError, match="Pass method="):
        cc.tl.update_sets(cells, alpha=0.2)
    cc.tl.update_sets(cells, method="ontology", loss="miscoverage")
    assert cc.get.pvalues(cells).equals(cc.get.pvalues(annotated()))


def test_recalibration_is_exact_under_a_shift():
    cells = annotated(n_cells=2000, skill=0.3, shift="auto")
    truth = cells.obs["truth"].astype(object).mask(np.arange(2000) % 100 == 0, "new type")
    cells.obs["truth"] = truth
    assert cc.tl.evaluate(cells, "truth")["coverage"][0] < 0.7
    rates = []
    for seed in range(60):
        cells.obs["sample"] = truth.sample(99, random_state=seed)
        cells.obs["rest"] = truth.where(cells.obs["sample"].isna())
        cc.tl.recalibrate(cells, "sample")
        rates.append(cc.tl.evaluate(cells, "rest")["coverage"][0])
    assert np.mean(rates) == pytest.approx(0.9, abs=0.011)
    with pytest.raises(ValueError, match="no shift to correct"):
        cc.tl.update_sets(cells, shift="resample")


def test_recalibration_leaves_out_reviewed_cells_and_admits_unknown_types():
    cells = annotated()
    cells.obs["sample"] = cells.obs["truth"][:30].astype(object)
    cells.obs["conformal_reviewed"] = np.arange(200) < 10
    cc.tl.recalibrate(cells, "sample")
    assert cells.uns["conformal"]["diagnostics"]["n_calibration"] == 20
    with pytest.raises(ValueError, match=r"at least 99 .* has 20"):
        cc.tl.recalibrate(cells, "sample", alpha=0.01)
    cells.obs.loc[cells.obs_names[20:30], "sample"] = "new type"
    with pytest.warns(UserWarning, match="reference lacks.*reviewed_key"):
        cc.tl.recalibrate(cells, "sample")
    assert cells.uns["conformal"]["guarantee"].startswith("No guarantee")
    assert "confident" not in cells.uns["conformal"]["guarantee"]


def test_evaluate_against_counting_by_hand():
    cells = annotated(BLOOD, ontology="cl", method="flat", skill=2.5)
    table = cc.tl.evaluate(cells, "truth").set_index(["by", "group"])
    sets, obs = cc.get.sets(cells), cells.obs
    hit = pd.Series([sets.at[cell, label] for cell, label in obs["truth"].items()], index=obs.index)
    distances = cc.ontology.build_hierarchy(BLOOD).distances()
    pairs = [distances[np.ix_(row, row)][np.triu_indices(row.sum(), 1)] for row in sets.to_numpy()]
    distance = np.mean([found.mean() if len(found) else 0 for found in pairs])
    accuracy = (obs["conformal_prediction"].astype(str) == obs["truth"]).mean()
    expected = [200, 0, accuracy, hit.mean(), sets.sum(axis=1).mean(), distance]
    np.testing.assert_allclose(table.loc["overall", "all"], expected)
    assert table.loc[("type", CD4), "coverage"] == hit[obs["truth"] == CD4].mean()
    assert table.loc[("status", "confident"), "coverage"] == hit[obs["conformal_status"] == "confident"].mean()


@pytest.mark.parametrize(
    ("true", "terms", "right"),
    [
        ("T cell", None, [CD4, CD8]),
        ("lymphocyte", None, [CD4, CD8, "B cell"]),
        ("naive B cell", None, ["B cell"]),
        ("Mono", {"Mono": "monocyte"}, ["monocyte"]),
        ("Mono", {"Mono": "CL:0000860"}, ["monocyte"]),
        ("hepatocyte", None, []),
        ("Mono", None, []),
    ],
)
def test_evaluate_relates_coarser_and_finer_labels(true, terms, right):
    cells = annotated(BLOOD, ontology="cl")
    cells.obs["other"] = true
    overall = cc.tl.evaluate(cells, "other", terms=terms).iloc[0]
    assert overall["coverage"] == cc.get.sets(cells)[right].any(axis=1).mean()
    assert overall["accuracy"] == cells.obs["conformal_prediction"].isin(right).mean()
    assert overall["n_unknown"] == (0 if right else 200)


def test_cut_names_the_terms_that_a_set_touches():
    cells = annotated(BLOOD, ontology="cl")
    sets = cc.get.sets(cells)
    lymphoid = sets[BLOOD[:3]].any(axis=1)
    expected = np.where(lymphoid, np.where(sets["monocyte"], "lymphocyte or monocyte", "lymphocyte"), "monocyte")
    for level in (1, ["Lymphocyte"], "CL:0000542"):
        cc.tl.cut(cells, level)
        assert list(cells.obs["conformal_cut"]) == list(expected)
    with pytest.raises(ValueError, match=r"no term 'neuron'.*lymphocyte"):
        cc.tl.cut(cells, ["neuron"])


def test_cut_takes_a_term_that_the_hierarchy_left_out():
    cells = annotated([CD4, "B cell", "classical monocyte", "non-classical monocyte"], ontology="cl")
    assert "myeloid leukocyte" not in cells.uns["conformal"]["hierarchy"]["names"]
    cc.tl.cut(cells, ["T cell", "myeloid leukocyte"])
    sets, names = cc.get.sets(cells), cells.obs["conformal_cut"].astype(str)
    assert names.str.contains("myeloid leukocyte").equals(sets.iloc[:, 2:].any(axis=1))
    assert names.str.contains("T cell").equals(sets[CD4])


def test_redrawing_logs_only_what_is_new(caplog):
    cells = annotated()
    caplog.clear()
    cc.tl.update_sets(cells, method="flat")
    assert "Labelled 200 cells" in caplog.text
    assert "in the set for" not in caplog.text
    cc.tl.update_sets(cells, alpha=0.2)
    assert "in the set for 80%" in caplog.text


def test_shuffled_row_numbers_are_refused_and_lists_go_by_position():
    table = pd.DataFrame(np.eye(2)[np.arange(40) % 2] * 0.8 + 0.1, columns=["a", "b"])
    shuffled, cells = table.sort_values("a"), AnnData(obs=pd.DataFrame(index=[f"c{i}" for i in range(40)]))

    def draw(query, held_out, labels):
        cc.tl.prediction_sets(cells, query, calibration_probabilities=held_out, calibration_labels=labels)

    with pytest.raises(ValueError, match="rows of probabilities"):
        draw(shuffled, table, table.idxmax(axis=1))
    with pytest.raises(ValueError, match="rows of calibration_labels"):
        draw(table, shuffled, table.idxmax(axis=1))
    draw(table, shuffled, shuffled.idxmax(axis=1).tolist())
    assert cells.obs["conformal_set"].tolist() == ["a", "b"] * 20
