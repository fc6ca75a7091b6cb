"""The rules that hold for every call of annotate."""

import itertools
import logging

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

import cellconform as cc
from cellconform._model._split import split


@pytest.fixture(scope="module")
def reference():
    cells = cc.datasets.toy(1200)
    cells.var["feature_group"] = np.resize(["a", "b", "c"], cells.n_vars)
    return cells


@pytest.fixture(scope="module")
def shifted():
    return cc.datasets.toy(800, shift=1.0, rng=1)


def run(query, reference, **options):
    return cc.tl.annotate(query, reference, **{"label_key": "cell_type", "copy": True} | options)


def same(left, right):
    pd.testing.assert_frame_equal(left.obs.filter(like="conformal"), right.obs.filter(like="conformal"))
    np.testing.assert_array_equal(left.obsm["conformal_pvalues"], right.obsm["conformal_pvalues"])
    np.testing.assert_array_equal(left.obsm["conformal_probabilities"], right.obsm["conformal_probabilities"])


def coverage(query):
    sets = cc.get.sets(query)
    return sets.to_numpy()[np.arange(len(sets)), sets.columns.get_indexer(query.obs["cell_type"])].mean()


@pytest.mark.parametrize("classifier", ["logit", "knn", "adaptive_knn"])
@pytest.mark.parametrize("kind", ["alike", "shallower", "panel"])
def test_a_reference_its_model_and_its_file_agree(reference, shifted, classifier, kind):
    query = {"alike": cc.datasets.toy(300, rng=2), "shallower": shifted, "panel": shifted[:, :80]}[kind]
    options = {"label_key": "cell_type", "batch_key": "donor", "classifier": classifier, "rng": 3}
    direct, model = run(query, reference, **options), cc.tl.fit(reference, **options)
    model.write("model")
    same(direct, cc.tl.annotate(query, model, copy=True))
    same(direct, cc.tl.annotate(query, cc.read_model("model"), copy=True, **options))


def test_top_labels_ignore_how_sets_are_drawn_and_gene_order(reference, shifted):
    expected = run(shifted, reference).obsm["conformal_probabilities"]
    for options in ({"ontology": "learned"}, {"method": "flat", "alpha": 0.3}, {"terms": {"B cell": "CL:0000084"}}):
        np.testing.assert_array_equal(run(shifted, reference, **options).obsm["conformal_probabilities"], expected)
    order = np.random.default_rng(0).permutation(reference.n_vars)
    reordered = run(shifted[:, ::-1], reference[:, order])
    np.testing.assert_array_equal(reordered.obsm["conformal_probabilities"], expected)


def test_nothing_is_fitted_on_calibration_cells(reference):
    options = {"label_key": "cell_type", "batch_key": "donor", "ontology": "learned", "n_top_genes": 50}
    options["calibration_size"] = 200
    model = cc.tl.fit(reference, **options)
    rows, sample_weights = split(pd.Index(model.labels).get_indexer(reference.obs["cell_type"]), model.settings)
    counts = reference.X.toarray()
    counts[rows[sample_weights == 0]] = counts[rows[sample_weights == 0], ::-1] * 3
    other = cc.tl.fit(ad.AnnData(sparse.csr_array(counts), reference.obs, reference.var), **options)
    np.testing.assert_array_equal(other.hierarchy.edges, model.hierarchy.edges)
    query = cc.datasets.toy(300, rng=2)
    left, right = (cc.tl.annotate(query, fitted, copy=True) for fitted in (model, other))
    np.testing.assert_array_equal(left.obsm["conformal_probabilities"], right.obsm["conformal_probabilities"])
    assert right.obs["conformal_size"].mean() > left.obs["conformal_size"].mean() + 1


@pytest.mark.parametrize(("balance", "most"), [(False, None), (np.True_, None), (30, 30)])
def test_the_split_is_stratified_and_balance_touches_training_only(reference, balance, most):
    cells = cc.tl.fit(reference, "cell_type", calibration_size=300, balance=balance).cells
    sizes = np.sort(reference.obs["cell_type"].value_counts().to_numpy())
    held, trained = (np.sort(np.bincount(part.labels)) for part in (cells.calibration, cells.training))
    assert held.sum() == 300
    assert np.abs(held - sizes / 4).max() <= 1
    assert trained.tolist() == ([most or (sizes - held).min()] * len(sizes) if balance else (sizes - held).tolist())


def test_a_large_reference_is_sampled_with_rare_types_kept_whole():
    reference = cc.datasets.toy(30_000, n_genes=60)
    reference.obs["cell_type"] = reference.obs["cell_type"].astype(str).mask(np.arange(30_000) < 20, "rare")
    model = cc.tl.fit(reference, "cell_type")
    assert len(model.cells) <= 11_750
    assert np.sum(model.cells.labels == model.labels.index("rare")) == 20
    assert model.cells.sample_weights.sum() == pytest.approx(26_250)


def test_inputs_are_left_alone(reference, shifted):
    query, known = shifted.copy(), reference.copy()
    cc.tl.annotate(query, known, label_key="cell_type", batch_key="donor", query_batch_key="donor")
    assert (query.X != shifted.X).nnz == (known.X != reference.X).nnz == 0
    pd.testing.assert_frame_equal(known.obs, reference.obs)
    assert not known.uns
    assert coverage(query) > 0.88


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label_key": None}, "Name the reference's labels.*cell_type"),
        ({"alpha": 90}, "alpha"),
        ({"classifier": SVC()}, "predict_proba"),
        ({"classifier": "forest"}, "classifier must be one of"),
        ({"classifier": "adaptive_knn", "feature_groups": "channel"}, "channel.*feature_group"),
        ({"feature_groups": "feature_group"}, "only with classifier='adaptive_knn'"),
        ({"integrate": True}, "integrate"),
        ({"n_top_genes": 0.5}, "n_top_genes"),
        ({"calibration_size": 1200}, "leaves too few"),
        ({"calibration_size": 1.0}, "calibration_size"),
        ({"balance": "yes"}, "balance"),
        ({"novelty_fdr": 2}, "novelty_fdr"),
        ({"coverage": "donor"}, "two or more donors"),
        ({"ontology": ["lineage", "cell_type"]}, "lineage"),
        ({"query_batch_key": "sample"}, "sample"),
        ({"shift": "weighted", "proportions": {"nobody": 1}}, "nobody"),
    ],
)
def test_bad_arguments_are_named_before_anything_is_written(reference, shifted, options, message):
    query = shifted.copy()
    with pytest.raises(ValueError, match=message):
        run(query, reference, copy=False, **options)
    assert list(query.obs) == list(shifted.obs)
    assert not query.uns


def test_barcodes_are_refused_as_batches(reference):
    query = cc.datasets.toy(10_001, n_genes=40)
    query.obs["barcode"] = query.obs_names
    with pytest.raises(ValueError, match="limit is 10,000 batches"):
        run(query, reference, query_batch_key="barcode")


def test_a_model_refuses_what_it_has_fixed_and_takes_a_new_hierarchy(reference, shifted):
    model = cc.tl.fit(reference, "cell_type")
    with pytest.raises(ValueError, match="has fixed 'n_top_genes'"):
        cc.tl.annotate(shifted, model, n_top_genes=20, copy=True)
    same(cc.tl.annotate(shifted, model, ontology="learned", copy=True), run(shifted, reference, ontology="learned"))


def test_a_default_value_that_is_passed_counts_against_a_model(reference, shifted):
    model = cc.tl.fit(reference, "cell_type", classifier="knn", ontology="learned", exclude_labels="B cell", rng=5)
    with pytest.raises(ValueError, match="has fixed 'classifier'"):
        cc.tl.annotate(shifted, model, classifier="logit", copy=True)
    with pytest.raises(ValueError, match="pass `ontology` too"):
        cc.tl.annotate(shifted, model, terms={"natural killer cell": "CL:0000623"}, copy=True)
    record = cc.tl.annotate(shifted, model, ontology="cl", exclude_labels=["B cell"], rng=0, copy=True).uns["conformal"]
    assert record["hierarchy"]["source"].startswith("Cell Ontology")
    assert record["params"]["seed"] == 0


def test_a_users_own_columns_are_not_overwritten(reference, shifted):
    query = shifted.copy()
    query.obs["cell_size"] = 7.5
    with pytest.raises(ValueError, match="your own 'cell_size'"):
        run(query, reference, key_added="cell", copy=False)
    joined = ad.concat([run(shifted, reference)] * 2, index_unique="-")
    assert "conformal" in run(joined, reference).uns


def test_a_backed_csc_file_gives_the_same_result(reference, shifted):
    ad.AnnData(shifted.X.tocsc(), shifted.obs, shifted.var).write_h5ad("csc.h5ad")
    same(run(ad.read_h5ad("csc.h5ad", backed="r"), reference), run(shifted, reference))


def test_cells_without_counts_do_not_move_the_proportions(reference):
    query = cc.datasets.toy(1000, rng=2)
    query = query[query.obs["cell_type"].str.contains("monocyte")].copy()
    query.X = sparse.vstack([query.X[:100], 0 * query.X[100:]], format="csr")
    shares = cc.tl.proportions(run(query, reference)).set_index("label")["estimate"]
    assert shares.filter(like="monocyte").sum() > 0.95


@pytest.mark.parametrize("classifier", ["logit", "knn", "adaptive_knn", RandomForestClassifier(30)], ids=str)
def test_every_combination_covers_or_is_refused_by_name(classifier):
    # With 1,500 calibration cells, chance moves coverage by about 0.012 even after resampling.
    reference, query = cc.datasets.toy(2700), cc.datasets.toy(2500, rng=2)
    reference.var["feature_group"] = np.resize(["a", "b", "c"], reference.n_vars)
    for kind in ("marginal", "classwise", "donor"):
        result = run(query, reference, batch_key="donor", classifier=classifier, coverage=kind, calibration_size=1500)
        for method, shift in itertools.product(("ontology", "climb", "flat"), ("auto", "none", "resample", "weighted")):
            if kind != "marginal" and shift in ("resample", "weighted"):
                with pytest.raises(ValueError, match=f"shift='{shift}' cannot be combined with coverage='{kind}'"):
                    run(query, reference, method=method, shift=shift, coverage=kind)
                continue
            cc.tl.update_sets(result, method=method, shift=shift)
            assert coverage(result) > 0.86, (kind, method, shift)
            assert (result.obsm["conformal_sets"] == (result.obsm["conformal_pvalues"] > 0.1)).all()
            assert result.obs["conformal_size"].mean() < 4


def test_a_users_classifier_is_seeded_and_left_unfitted(reference, shifted):
    forest = RandomForestClassifier(10)
    same(run(shifted, reference, classifier=forest), run(shifted, reference, classifier=forest))
    assert not hasattr(forest, "classes_")


def test_feature_groups_follow_their_columns():
    rng = np.random.default_rng(0)
    labels = np.arange(600) % 2
    values = rng.normal(size=(600, 12)) + 3 * labels[:, None] * (np.arange(12) < 2)
    table = ad.AnnData(values, pd.DataFrame({"cell_type": labels}, index=np.arange(600).astype(str)))
    table.var_names = list("zyxwvutsrqpo")
    knn = cc.classifiers.AdaptiveKNN(7, ["signal"] * 2 + ["noise"] * 10)
    result = run(table[400:], table[:400], classifier=knn)
    assert list(result.uns["conformal"]["extra"]["feature_groups"]) == ["noise", "signal"]
    assert result.obsm["conformal_feature_weights"].mean(axis=0)[1] > 0.6


def test_a_shared_embedding_needs_no_genes(reference, shifted):
    known, query = (ad.AnnData(obs=cells.obs, obsm=dict(cells.obsm)) for cells in (reference, shifted))
    result = cc.tl.annotate(query, cc.tl.fit(known, "cell_type", use_rep="X_umap"), copy=True)
    assert coverage(result) > 0.85
    assert result.uns["conformal"]["diagnostics"]["genes_used"] == 2


def test_types_of_one_cell_and_excluded_labels(reference, shifted, caplog):
    known = reference.copy()
    known.obs["cell_type"] = ["lone/é"] + ["Doublet"] * 30 + known.obs["cell_type"].tolist()[31:]
    with caplog.at_level(logging.INFO, "cellconform"):
        labels = cc.get.sets(run(shifted, known, exclude_labels="Doublet")).columns
    assert "lone/é" in labels
    assert "Doublet" not in labels
    assert "Too rare in the reference to be sure of: 'lone/é'" in caplog.text


def test_a_query_without_any_counts_is_inconclusive(reference, shifted):
    empty = ad.AnnData(sparse.csr_array((5, shifted.n_vars), dtype="f"), var=shifted.var)
    assert set(run(empty, reference).obs["conformal_status"]) == {"inconclusive"}


def test_explain_names_the_querys_own_genes(reference, shifted):
    query = shifted.copy()
    query.var["feature_name"] = query.var_names
    query.var_names = [f"ENSG{number:011d}" for number in range(query.n_vars)]
    result = run(query, reference)
    genes = cc.tl.explain(result)
    assert list(genes) == list(cc.get.sets(result))
    assert "MS4A1" in query.var.loc[genes["B cell"], "feature_name"].tolist()
    assert "MS4A1" in cc.tl.explain(result, gene_symbols="feature_name")["B cell"]
    cd4, cd8 = (label for label in genes if label.endswith("T cell"))
    duel = cc.tl.explain(result, cd8, cd4)
    assert "CD8A" in query.var.loc[duel[cd8], "feature_name"].tolist()
    assert not set(duel[cd8]) & set(duel[cd4])
    with pytest.raises(ValueError, match="no label 'B'"):
        cc.tl.explain(result, "B")


def test_embeddings_that_are_not_shared_are_refused_or_show_as_a_shift(reference):
    import scanpy as sc

    known, query = reference.copy(), cc.datasets.toy(800, rng=1)
    for cells in (known, query):
        cells.obsm["X_pca"] = sc.pp.pca(np.log1p(cells.X.toarray()), n_comps=10)
    for fitted in (known, cc.tl.fit(known, "cell_type", use_rep="X_pca")):
        with pytest.raises(ValueError, match=r"X_pca.*a PCA of the query alone"):
            run(query, fitted, use_rep="X_pca")
    assert coverage(run(query, query[:400], use_rep="X_pca")) > 0.85  # its own labelled part shares the axes
    query = query[:600].copy()  # in a part of the cells, the components are no longer exactly uncorrelated
    query.obsm["X_pca"] = query.obsm["X_pca"][:, ::-1]
    with pytest.warns(UserWarning, match="resembles none"):
        result = run(query, known, use_rep="X_pca")
    assert coverage(result) > 0.9


def test_a_classifier_with_tied_probabilities_gets_usable_sets(reference):
    from sklearn.neighbors import KNeighborsClassifier

    queries = (cc.datasets.toy(800, shift=1.0, rng=seed) for seed in range(1, 6))
    results = [run(query, reference, classifier=KNeighborsClassifier(3)) for query in queries]
    assert np.mean([coverage(result) for result in results]) > 0.9
    assert max((result.obs["conformal_status"] == "inconclusive").mean() for result in results) < 0.2
