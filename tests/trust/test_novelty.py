"""Cells that the reference lacks: finding them, grouping them, and leaving the known ones alone."""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from simulated import counts
from sklearn.metrics import roc_auc_score

import cellconform as cc
from cellconform._pipeline import _sample
from cellconform._trust import novel_cells, with_doublets
from cellconform._tuned import TUNED


@pytest.fixture(scope="module")
def reference():
    return counts(np.random.default_rng(0), 2000, depth=4)


@pytest.fixture(scope="module")
def model(reference):
    return cc.tl.fit(reference, "cell_type", ontology="learned")


def shares_by_type(query, status):
    return (query.obs["conformal_status"] == status).groupby(query.obs["cell_type"] == "new").mean()


@pytest.mark.parametrize("donor_effect", [0, 0.3])
def test_a_majority_is_found_and_the_known_cells_stay_confident(model, donor_effect):
    query = counts(
        np.random.default_rng(1), 2000, shares=(0.1, 0.08, 0.07, 0.05, 0.7), depth=4, donor_effect=donor_effect
    )
    cc.tl.annotate(query, model)
    assert shares_by_type(query, "novel")[True] > 0.7
    assert shares_by_type(query, "confident")[True] < 0.05
    assert shares_by_type(query, "novel")[False] < 0.03
    assert shares_by_type(query, "confident")[False] > 0.9
    assert query.uns["conformal"]["diagnostics"]["unseen_share"] == pytest.approx(0.7, abs=0.15)


@pytest.mark.parametrize("seed", range(1, 4))
def test_a_close_relative_with_more_of_the_types_own_markers_gets_the_smaller_pvalues(model, seed):
    rng = np.random.default_rng(seed)
    query = counts(rng, 2000, depth=4)
    is_relative, values = (query.obs["cell_type"] == "b").to_numpy() & (rng.random(2000) < 0.4), query.X.toarray()
    values[np.ix_(is_relative, np.r_[10:15, 60:65])] += rng.poisson(np.repeat([6, 3], 5), (is_relative.sum(), 10))
    query.X = sparse.csr_array(values)
    cc.tl.annotate(query, model)
    assert roc_auc_score(is_relative, -query.obs["conformal_novelty_pvalue"]) > 0.75


@pytest.fixture(scope="module", params=range(1, 4))
def with_a_rare_type(request):
    """A model, and a query in which one cell in 500 shows genes that the known types hardly do."""
    rng, faint = np.random.default_rng(request.param), np.arange(120) // 10 == 4

    def draw(n_cells, **options):
        cells = counts(rng, n_cells, depth=rng.uniform(3, 6, (n_cells, 1)), **options)
        kept = np.where(faint & (cells.obs[["cell_type"]] != "new").to_numpy(), 0.02, 1)
        cells.X = sparse.csr_array(rng.binomial(cells.X.toarray().astype(int), kept).astype("f"))
        return cells

    model = cc.tl.fit(draw(2000), "cell_type", ontology="learned")
    return model, draw(30_000, shares=(0.4, 0.3, 0.2, 0.098, 0.002))


def test_the_screen_picks_a_rare_type_and_it_is_not_confident(with_a_rare_type, monkeypatch):
    (model, query), recalls = with_a_rare_type, []

    def watched(screen, rows, *others):
        picked, values = _sample.oddest(screen, rows, *others), screen.values.toarray()
        is_rare = values[:, (values > 0).mean(axis=0) < 0.4].sum(axis=1) > 40
        recalls.append(is_rare[picked].sum() / is_rare[rows].sum())
        return picked

    monkeypatch.setattr("cellconform._pipeline._cohort.oddest", watched)
    assert shares_by_type(cc.tl.annotate(query, model, copy=True), "confident")[True] < 0.05
    assert min(recalls) > 0.9


def test_a_rare_type_is_found_through_the_odd_cells(with_a_rare_type, monkeypatch):
    model, query = with_a_rare_type
    screened = cc.tl.annotate(query, model, copy=True)
    assert shares_by_type(screened, "novel")[True] > 0.8
    monkeypatch.setattr(_sample, "_SCREENED_CELLS", 4000)
    doubts = [
        done.obs["conformal_novelty_pvalue"][query.obs["cell_type"] == "new"].median()
        for done in (screened, cc.tl.annotate(query, model, copy=True))
    ]
    assert doubts[0] < doubts[1] / 5


@pytest.mark.parametrize("donor_effect", [0, 0.3])
def test_a_sorted_sample_of_a_known_type_is_not_novel(model, donor_effect):
    query = counts(np.random.default_rng(1), 800, shares=(0, 0, 0, 1, 0), depth=4, donor_effect=donor_effect)
    assert "novel" not in set(cc.tl.annotate(query, model, copy=True).obs["conformal_status"])


@pytest.mark.parametrize("donor_effect", [0, 0.2])
def test_a_batch_of_nothing_but_an_unseen_type_is_novel(model, donor_effect):
    rng = np.random.default_rng(1)
    batches = counts(rng, 3000, depth=4), counts(rng, 150, shares=(0, 0, 0, 0, 1), depth=4, donor_effect=donor_effect)
    query = ad.concat(batches, label="sample", index_unique="-")
    cc.tl.annotate(query, model, query_batch_key="sample")
    assert shares_by_type(query, "novel")[True] > 0.9
    assert shares_by_type(query, "confident")[False] > 0.9


def test_a_cell_that_is_probably_unseen_is_no_doublet():
    either, is_doublet = with_doublets(np.array([0.9, 0.3, 0.3]), np.array([0.99, 0.9, 0.1]))
    np.testing.assert_allclose(either, [0.999, 0.93, 0.37], rtol=1e-6)
    assert is_doublet.tolist() == [False, True, False]


def test_a_small_kind_of_cell_within_a_label_is_not_novel():
    rng = np.random.default_rng(1)
    reference, query = (counts(rng, 2000, shares=(0.4, 0.3, 0.15, 0.1, 0.05), depth=4) for _ in range(2))
    reference.obs["cell_type"] = reference.obs["cell_type"].replace({"new": "a"})
    cc.tl.annotate(query, reference, label_key="cell_type")
    assert "novel" not in set(query.obs["conformal_status"])


def test_doublets_of_distant_types_are_not_confident():
    cells, more = cc.datasets.toy(2000, rng=1), cc.datasets.toy(2000, rng=2)
    first, second = (more[more.obs["cell_type"].str.contains(name)][:12].copy() for name in ("B cell", "monocyte"))
    first.X = first.X + second.X
    query = ad.concat([cells, first], index_unique="-")
    reasons = cc.tl.annotate(query, cc.datasets.toy(), label_key="cell_type", copy=True).obs["conformal_reason"]
    assert np.mean(reasons[2000:] != "") > 0.7
    assert np.mean(reasons[:2000] == "doublet") < 0.03


def test_reasons_explain_every_status_and_survive_a_redraw(model):
    query = counts(np.random.default_rng(1), 1500, shares=(0.3, 0.3, 0.2, 0.1, 0.1), depth=2, donor_effect=0.1)
    cc.tl.annotate(query, model, alpha=0.03)
    obs = query.obs.filter(like="conformal").copy()
    assert (obs["conformal_reason"] == "").equals(obs["conformal_status"] == "confident")
    assert (obs["conformal_size"][obs["conformal_status"] == "confident"] == 1).all()
    assert {"several labels", "unlike the reference"} <= set(obs["conformal_reason"])
    query.write_h5ad("result.h5ad")
    again = cc.tl.update_sets(ad.read_h5ad("result.h5ad"), copy=True)
    assert again.obs[obs.columns].astype(str).equals(obs.astype(str))


def test_novel_cells_come_in_groups_with_their_genes(model):
    rng = np.random.default_rng(1)
    other = counts(rng, 100, shares=(0, 0, 0, 0, 1), depth=4)
    other.X = other.X[:, np.r_[0:40, 50:60, 40:50, 60:120]]
    query = ad.concat([counts(rng, 2000, shares=(0.3, 0.3, 0.2, 0.1, 0.1), depth=4), other], index_unique="-")
    cc.tl.annotate(query, model)
    table = cc.tl.summarize(query, "conformal_novel_group")
    assert list(table.index) == ["novel 1", "novel 2"]
    np.testing.assert_allclose(table["n_cells"], [200, 100], rtol=0.2)
    assert set(table["nearest"]) <= set(model.labels)
    genes = cc.tl.explain(query, list(table.index), n_genes=10)
    assert set(genes["novel 1"]) == {f"g{gene}" for gene in range(40, 50)}
    assert set(genes["novel 2"]) == {f"g{gene}" for gene in range(50, 60)}
    assert cc.tl.explain(query, "novel", n_genes=10) == genes
    cc.tl.review_sheet(query, "sheet.csv", 200, random=True)
    sheet = pd.read_csv("sheet.csv", index_col="cell", dtype=str).dropna(subset="novel_group")
    cells = sheet.index.str.removeprefix("'")  # these names look like dates
    assert sheet["novel_group"].tolist() == query.obs.loc[cells, "conformal_novel_group"].tolist()
    assert set(sheet["novel_group"]) == set(genes)
    assert set(sheet["reason"]) == {"unlike the reference"}
    assert all(genes[row.novel_group][0] in row.novel_markers for row in sheet.itertuples())
    cc.report(query, "page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    assert table["genes"].iloc[0] in page
    assert "That rate leaves out cells of types that the reference lacks" in page
    assert cc.tl.summarize(cc.tl.annotate(query, model, novelty_fdr=0, copy=True), "conformal_novel_group").empty


def test_a_type_that_looks_novel_in_one_condition_keeps_its_share(model):
    rng = np.random.default_rng(1)
    query = ad.concat([counts(rng, 1000, depth=4) for _ in range(3)], label="sample", index_unique="-")
    cc.tl.annotate(query, model)
    before = cc.tl.proportions(query, groupby="sample", counts=True)
    changed = (query.obs["sample"] == "0") & (query.obs["conformal_prediction"] == "b")
    query.obs.loc[changed, "conformal_status"] = "novel"
    assert cc.tl.proportions(query, groupby="sample", counts=True).equals(before)

    tumour = counts(rng, 1000, shares=(0.2, 0.15, 0.1, 0.05, 0.5), depth=4)
    query = ad.concat([counts(rng, 1000, depth=4), tumour], label="sample", index_unique="-")
    table = cc.tl.proportions(cc.tl.annotate(query, model, copy=True), groupby="sample", counts=True)
    assert table["novel"].tolist() == pytest.approx([0, 500], abs=60)


@pytest.mark.parametrize("seed", range(3))
def test_flags_meet_their_rate_if_the_probabilities_are_right(seed, monkeypatch):
    monkeypatch.setattr(TUNED, "novel_odds", 1)
    rng = np.random.default_rng(seed)
    chances = rng.beta(0.5, 0.9, 20_000)
    flagged = novel_cells(chances, 0.1)
    assert np.mean(rng.random(20_000)[flagged] > chances[flagged]) == pytest.approx(0.1, abs=0.015)
    assert not novel_cells(chances, 0).any()


def test_answers_name_their_novel_cluster_and_make_nothing_else_novel(model):
    rng = np.random.default_rng(1)
    other = counts(rng, 300, shares=(0, 0, 0, 0, 1), depth=4)
    other.X, other.obs["cell_type"] = other.X[:, np.r_[0:40, 50:60, 40:50, 60:120]], "other"
    query = ad.concat([counts(rng, 1500, shares=(0.2, 0.2, 0.1, 0.1, 0.4), depth=4), other], index_unique="-")
    query.X = sparse.csr_array(rng.binomial(query.X.toarray().astype(int), rng.uniform(0.5, 1, 120)).astype("f"))
    truth = query.obs["cell_type"].astype(str)
    query.obs["expert"] = truth[truth == "new"].head(10)
    obs = cc.tl.annotate(query, model, reviewed_key="expert", copy=True).obs
    novel = (obs["conformal_status"] == "novel").groupby(truth).mean()
    assert novel["other"] > 0.9
    assert novel.drop("other").max() < 0.02
    assert np.mean(obs["conformal_cell_type"][truth == "new"] == "new") > 0.9


def test_answers_on_a_tumours_stroma_leave_the_sets_of_its_immune_cells_small(data):
    query, reference = (ad.read_h5ad(data / f"{name}.h5ad") for name in ("breast_tumour_wu", "pbmc_kang_ifnb"))
    model, truth = cc.tl.fit(reference, label_key="cell_type"), query.obs["cell_type_broad"].astype(str)
    is_immune = truth.isin(["T-cells", "Myeloid"])
    cc.tl.annotate(query, model)
    before = query.obs["conformal_size"][is_immune].mean()
    assert cc.tl.proportions(query).set_index("label").loc["novel", "upper"] > 0.5
    query.obs["expert"] = truth[~is_immune].reindex(cc.tl.review_queue(query, 50))
    cc.tl.annotate(query, model, reviewed_key="expert")
    assert query.obs["conformal_size"][is_immune].mean() < 2 * before


def test_few_classifier_genes_among_many_shared_ones_leave_cells_confident(reference):
    query = counts(np.random.default_rng(1), 800, depth=4, donor_effect=0.2)
    cc.tl.annotate(query, reference, label_key="cell_type", n_top_genes=24)
    assert np.mean(query.obs["conformal_status"] == "confident") > 0.5


def test_no_shifted_cell_is_confident_on_a_handful_of_genes(reference):
    query = counts(np.random.default_rng(1), 800, depth=4, donor_effect=0.3)[:, :40:2].copy()
    with pytest.warns(UserWarning, match=r"too few genes \(20 are shared"):
        cc.tl.annotate(query, reference, label_key="cell_type")
    assert "confident" not in set(query.obs["conformal_status"])
