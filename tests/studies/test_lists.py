"""Several references, as a list or joined by hand."""

from dataclasses import replace

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from click.testing import CliRunner
from scipy import sparse

import cellconform as cc
from cellconform._studies import Pool, completed, parted
from cellconform.cli import main

CD4, CD8, NK, B, CLASSICAL, OTHER = cc.datasets.toy().obs["cell_type"].cat.categories
SHORT = {CD4: "T", CD8: "T", NK: "NK", B: "B cells", CLASSICAL: "Mo1", OTHER: "Mo2"}


def study(seed, genes=slice(None), names=None, n_cells=500):
    cells = cc.datasets.toy(n_cells, n_genes=400, shift=0.15 * (seed % 4), rng=seed)[:, genes].copy()
    cells.obs["cell_type"] = cells.obs["cell_type"].astype(str).replace(names or {})
    return cells


@pytest.fixture
def studies():
    """No gene is in all three."""
    return [study(11, slice(0, 260)), study(12, slice(130, 400), SHORT), study(13, np.r_[0:130, 260:400])]


@pytest.fixture
def query():
    return study(2, n_cells=600)


def accuracy(query):
    return (query.obs["conformal_prediction"].astype(str) == query.obs["cell_type"]).mean()


def test_labels_merge_and_the_list_does_as_well_as_its_best(studies, query):
    best = max(accuracy(cc.tl.annotate(query, one, label_key="cell_type", copy=True)) for one in studies)
    sc.pp.normalize_total(studies[1], target_sum=1e4)
    sc.pp.log1p(studies[1])
    studies[2].obs = studies[2].obs.rename(columns={"cell_type": "annotation"})
    cc.tl.annotate(query, studies, label_key=["cell_type", "cell_type", "annotation"], batch_key=["donor", None, None])
    assert accuracy(query) >= best - 0.02
    assert sorted(cc.get.sets(query)) == sorted(SHORT)
    assert query.uns["conformal"]["guarantee"].startswith("Estimated")
    query.write_h5ad("query.h5ad")
    table = cc.get.merged_labels(ad.read_h5ad("query.h5ad")).query("study == 'reference 2'")
    assert set(table[["label", "becomes"]].itertuples(index=False)) == {(short, name) for name, short in SHORT.items()}
    reasons = dict(zip(table["label"], table["reason"], strict=True))
    assert [reasons[label] for label in ("T", "NK", "Mo1")] == ["broader label", "same term", "expression"]
    # The merged names still score.
    query.obs["short"] = query.obs["cell_type"].astype(str).replace(SHORT)
    assert cc.tl.evaluate(query, "short")["accuracy"][0] >= accuracy(query)


def test_a_saved_model_gives_the_same(studies, query):
    cc.tl.fit(studies, "cell_type").write("model")
    model = cc.read_model("model")
    direct = cc.tl.annotate(query, studies, label_key="cell_type", copy=True)
    cc.tl.annotate(query, model, label_key=["cell_type"] * 3)
    assert np.array_equal(query.obsm["conformal_pvalues"], direct.obsm["conformal_pvalues"])
    pd.testing.assert_frame_equal(cc.get.merged_labels(model), cc.get.merged_labels(direct), check_dtype=False)


def test_a_list_of_one_is_that_reference(query):
    alone, listed = (cc.tl.annotate(query, given, label_key="cell_type", copy=True) for given in (study(1), [study(1)]))
    assert np.array_equal(alone.obsm["conformal_pvalues"], listed.obsm["conformal_pvalues"])
    assert cc.get.merged_labels(listed).empty


def test_an_outer_join_does_as_well_as_the_list(studies, query):
    studies[0].X *= 30
    joined = ad.concat(dict(zip("abc", studies, strict=True)), join="outer", label="study")
    listed = cc.tl.annotate(query, studies, label_key="cell_type", copy=True)
    cc.tl.annotate(query, joined, label_key="cell_type", batch_key="study")
    assert set(cc.get.merged_labels(query)["study"]) == {f"reference: {name}" for name in "abc"}
    assert list(cc.get.sets(query)) == list(cc.get.sets(listed))
    assert accuracy(query) >= accuracy(listed) - 0.02


def test_each_batch_is_thinned_to_the_querys_depth():
    deep, shallow = study(1), study(5)
    deep.X *= 50
    cells = cc.tl.fit(ad.concat([deep, shallow], label="study"), "cell_type", batch_key="study").cells
    wanted = np.ravel(shallow.X.sum(axis=1)) / 2
    depths = cells.thinned(cells.depth_quantiles(), wanted, np.random.default_rng(0)).values.sum(axis=1)
    assert [np.median(depths[cells.batches == batch]) for batch in (0, 1)] == pytest.approx(
        [np.median(wanted)] * 2, 0.1
    )


@pytest.mark.parametrize("largest", [500, 4000])
def test_calibration_holds_out_whole_studies(query, largest):
    """One study has two labels swapped. Its own cells would bear it out, and the other studies cannot."""
    studies = [study(11, names={B: NK, NK: B}, n_cells=300), study(12), study(13, n_cells=largest)]
    query = cc.datasets.toy(n_genes=400, shift=1.0, rng=2)
    cc.tl.annotate(query, studies, label_key="cell_type", batch_key="donor")
    calibration = query.uns["conformal"]["calibration"]
    truth, top = calibration["truth"][:300], calibration["evidence"]["probabilities"][:300].argmax(axis=1)
    is_swapped = np.isin(truth, cc.get.sets(query).columns.get_indexer([B, NK]))
    assert is_swapped.sum() > 50
    assert (top == truth)[is_swapped].mean() < 0.05


def test_cluster_numbers_merge_by_expression_alone():
    first, second = ({name: str(code) for code, name in enumerate(order)} for order in (SHORT, list(SHORT)[::-1]))
    table = cc.get.merged_labels(cc.tl.fit([study(11, names=first), study(12, names=second)], "cell_type"))
    assert table.groupby("becomes")["label"].agg(lambda labels: sum(map(int, labels))).tolist() == [5] * 6


def test_types_that_only_one_study_has_stay_apart():
    first, second = study(11, names={NK: "x"}), study(12, names={B: "y"})
    parts = first[first.obs["cell_type"] != B], second[second.obs["cell_type"] != NK]
    assert {"x", "y"} < set(cc.tl.fit(parts, "cell_type").labels)


def test_cells_in_two_references_are_kept_once():
    whole = study(11)
    assert len(cc.tl.fit([whole[:300, :200], whole], "cell_type").cells) == 500


def test_missing_genes_are_filled_at_the_cells_own_type_and_depth():
    cells = cc.datasets.toy(2000)
    counts, labels = cells.X.toarray(), cells.obs["cell_type"].cat.codes.to_numpy()
    counts[1000:] *= 5
    measured, studies = np.array([np.arange(200) < 120, np.arange(200) >= 60]), np.repeat([0, 1], 1000)
    pool = Pool(sparse.csr_array(counts * measured[studies]), studies, measured)
    whole = completed(pool, labels, np.eye(6, dtype=bool), np.arange(2000) % 5, np.random.default_rng(0)).toarray()
    assert np.array_equal(whole[measured[studies]], counts[measured[studies]])
    found, true = (pd.DataFrame(values).groupby([studies, labels]).mean() for values in (whole, counts))
    assert ((found - true).abs().sum(axis=1) / true.sum(axis=1)).max() < 0.1


def test_an_embedding_or_features_are_used_where_all_have_them(query):
    parts = [study(11), study(12), query]
    axes = np.linalg.svd(np.log1p(study(20).X.toarray()), full_matrices=False)[2][:10]
    for part in parts:
        part.obsm["X_shared"] = np.log1p(part.X.toarray()) @ axes.T
    cc.tl.annotate(query, parts[:2], label_key="cell_type", use_rep="X_shared")
    assert accuracy(query) > 0.7


def test_options_apply_where_they_can(query):
    first, second = study(11), study(12, names={NK: "killer", B: "junk"})
    first.layers["kept"], first.X = first.X, None
    first.obs["lineage"], second.obs["lineage"] = (
        np.where(part.obs["cell_type"].str.contains("mono"), "myeloid", "lymphoid") for part in (first, second)
    )
    options = {"layer": "kept", "exclude_labels": "junk", "terms": [None, {"killer": "CL:0000623"}]}
    table = cc.get.merged_labels(cc.tl.fit([first, second], "cell_type", **options)).set_index("label")
    assert "junk" not in table.index
    assert table.loc["killer", "becomes"] == table.loc[NK, "becomes"]
    model = cc.tl.fit([first, second], "cell_type", layer="kept", ontology=["lineage"])
    assert set(model.hierarchy.levels[0]) == {"myeloid", "lymphoid"}


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda parts: [], {}, "1 to 30"),
        (lambda parts: parts * 11, {}, "1 to 30"),
        (lambda parts: [parts[0], "file.h5ad"], {}, "not a str"),
        (lambda parts: [parts[0], cc.tl.fit(parts[0], "cell_type")], {}, "cannot be joined"),
        (lambda parts: parts, {"label_key": ["cell_type"] * 2}, "2 entries for 3"),
        (lambda parts: parts, {"batch_key": [None, "x", None]}, "In reference 2"),
        (lambda parts: [parts[0][:, :100], parts[1]], {}, "Cannot use reference 1"),
    ],
)
def test_refusals(studies, query, change, options, message):
    with pytest.raises(ValueError, match=message):
        cc.tl.annotate(query, change(studies), **{"label_key": "cell_type"} | options)


def test_command_line(studies, query):
    studies[1].obs = studies[1].obs.rename(columns={"cell_type": "short"})
    for name, cells in zip("abq", [*studies[:2], query], strict=True):
        cells.write_h5ad(f"{name}.h5ad")
    keys = ["--label-key", "cell_type", "--label-key", "short", "--batch-key", "donor", "--batch-key", ""]
    for words in "annotate q.h5ad --reference a.h5ad --reference b.h5ad -o out.h5ad", "fit a.h5ad b.h5ad -o model":
        assert CliRunner().invoke(main, words.split() + keys, catch_exceptions=False).exit_code == 0
    cc.tl.annotate(query, cc.read_model("model"))
    saved = ad.read_h5ad("out.h5ad")
    assert np.array_equal(query.obsm["conformal_pvalues"], saved.obsm["conformal_pvalues"])
    assert len(cc.get.merged_labels(saved)) >= 12


def test_studies_of_other_depths_and_labels_are_found_and_donors_are_not():
    deep, shallow = study(1, names=SHORT), study(5)
    deep.X *= 50
    joined = ad.concat({"deep": deep, "shallow": shallow}, label="study")
    assert len(cc.tl.fit(joined, "cell_type", batch_key="study").labels) == 6
    assert cc.get.merged_labels(cc.tl.fit(shallow, "cell_type", batch_key="donor")).empty


def test_labels_with_unrelated_terms_stay_apart_however_alike():
    first, second = study(11, names={NK: "x"}), study(12, names={NK: "y"})
    assert len(cc.tl.fit([first, second], "cell_type").labels) == 6
    terms = {"x": "natural killer cell", "y": "gamma-delta T cell"}
    assert {"x", "y"} < set(cc.tl.fit([first, second], "cell_type", terms=terms).labels)


@pytest.mark.parametrize("broad", ["Monocytes", "cluster 9"])
def test_a_label_that_is_mostly_one_type_is_still_the_parent_of_both(broad):
    coarse, fine = study(11, n_cells=1500), study(12, names={CLASSICAL: "Mono_CD14", OTHER: "Mo2"})
    labels = coarse.obs["cell_type"]
    coarse = coarse[(labels != OTHER) | ((labels == OTHER).cumsum() <= (labels == CLASSICAL).sum() // 4)].copy()
    coarse.obs["cell_type"] = coarse.obs["cell_type"].replace({CLASSICAL: broad, OTHER: broad})
    table = cc.get.merged_labels(cc.tl.fit([coarse, fine], "cell_type"))
    moved = table[table["label"] == broad].set_index("becomes")["n_cells"]
    assert (moved / moved.sum()).to_dict() == pytest.approx({"Mono_CD14": 0.8, "Mo2": 0.2}, abs=0.1)


def test_a_file_that_spells_its_types_in_two_ways_holds_two_studies():
    shouted = {name: name.upper() for name in SHORT} | {NK: "x"}
    joined = ad.concat([study(11, names=shouted), study(13, names={NK: "y"})], index_unique="-")
    assert len(cc.tl.fit([joined, study(12)], "cell_type").labels) == 6


def test_slips_of_spelling_do_not_part_a_study():
    cells = cc.datasets.toy(1500)
    types = cells.obs["cell_type"].cat.codes.to_numpy()
    pool = Pool(sparse.csr_array(cells.X), np.zeros(1500, int), np.ones((1, cells.n_vars), bool))
    assert not parted(pool, 2 * types + np.arange(1500) % 2, np.arange(12) // 2).studies.any()


def test_a_type_that_one_study_names_keeps_its_cells_beside_large_studies():
    fine = study(11, n_cells=4000)
    model = cc.tl.fit([fine, *(study(seed, names=SHORT, n_cells=3500) for seed in (12, 13))], "cell_type")
    kept = cc.get.merged_labels(model).query("study == 'reference 1'")["n_cells"].sum()
    assert kept > 0.9 * fine.n_obs


def test_genes_that_were_mostly_filled_in_count_for_less(query):
    """A large panel takes all other genes from a small study, and would repeat that study's chance findings."""
    model = cc.tl.fit([study(11, n_cells=100), study(12, slice(0, None, 2), n_cells=1500)], "cell_type")
    in_panel = np.isin(model.genes.names, query.var_names[::2])
    assert np.median(model.measured_shares[in_panel]) == 1
    assert np.median(model.measured_shares[~in_panel]) == pytest.approx(100 / 1600, rel=0.3)
    unweighted = replace(model, measured_shares=None, pretrained=None)
    errors = [1 - accuracy(cc.tl.annotate(query, each, copy=True)) for each in (model, unweighted)]
    assert errors[0] < errors[1]


@pytest.mark.filterwarnings("ignore:The query resembles")
@pytest.mark.parametrize("options", [{}, {"calibration_size": 0.3}, {"shift": 1.0}])
def test_no_calibration_cell_is_scored_on_copies_of_its_genes(options):
    """The labels are random, so only a classifier that has seen a cell's values can beat chance on it."""
    rng, options = np.random.default_rng(0), dict(options)
    cells = cc.datasets.toy(900, n_genes=1200, rng=1)
    cells.obs["cell_type"] = rng.choice(["x", "y"], cells.n_obs)
    studies = [cells[:200], cells[200:500, :60], cells[500:, 30:90]]
    query = cc.datasets.toy(300, n_genes=1200, shift=options.pop("shift", 0), rng=2)
    cc.tl.annotate(query, studies, label_key="cell_type", ontology="learned", **options)
    calibration = query.uns["conformal"]["calibration"]
    assert np.mean(calibration["evidence"]["probabilities"].argmax(axis=1) == calibration["truth"]) < 0.6
