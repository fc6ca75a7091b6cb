"""Saved models, and what earlier releases stored."""

from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

import cellconform as cc

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(scope="module")
def model():
    return cc.tl.fit(cc.datasets.toy(), "cell_type", batch_key="donor")


def test_the_file_names_its_ontology_and_holds_no_barcodes(model, caplog):
    model.write("m")
    assert "without barcodes" in caplog.text
    with h5py.File("m") as file:
        assert file.attrs["ontology"].startswith("Cell Ontology v20")
        assert set(file["model/cells"]) == {"values", "labels", "batches", "sample_weights"}


def test_parameters_alone_serve_what_they_can(model):
    model.write("m", cells=False)
    bare, query = cc.read_model("m"), cc.datasets.toy(rng=1)
    with h5py.File("m") as file:
        assert "cells" not in file["model"]
    left, right = (cc.tl.annotate(query[:, ::-1], fitted, copy=True) for fitted in (model, bare))
    np.testing.assert_array_equal(left.obsm["conformal_probabilities"], right.obsm["conformal_probabilities"])
    # The guard of the whole model leaves out cells that may be unseen, which the bare one cannot tell.
    assert np.mean(left.obsm["conformal_sets"] == right.obsm["conformal_sets"]) > 0.995
    assert right.obs["conformal_novelty_pvalue"].isna().all()
    assert "novel" not in set(right.obs["conformal_status"])
    cc.report(right, "page.html")
    filtered = cc.tl.annotate(query[:, query.var_names != "GENE100"], bare, copy=True)
    accuracies = [cc.tl.evaluate(done, "cell_type")["accuracy"].iloc[0] for done in (filtered, left)]
    assert accuracies[0] > accuracies[1] - 0.01
    assert filtered.uns["conformal"]["guarantee"].startswith("Estimated")
    for unserved, options, message in (
        (query[:, :100], {}, "lacks 100 of the genes"),
        (cc.datasets.toy(shift=1.0), {}, "of the reference's depth"),
        (query, {"coverage": "donor"}, "saved without cells"),
    ):
        with pytest.raises(ValueError, match=message):
            cc.tl.annotate(unserved, bare, copy=True, **options)


@pytest.mark.parametrize(("classifier", "message"), [(GaussianNB(), "GaussianNB.*pickle"), ("knn", "training cells")])
def test_a_refused_write_leaves_the_old_file(classifier, message):
    Path("m").write_text("old")
    with pytest.raises(ValueError, match=message):
        cc.tl.fit(cc.datasets.toy(), "cell_type", classifier=classifier).write("m", cells=False)
    assert [path.read_text() for path in Path().iterdir()] == ["old"]


def test_foreign_and_newer_files_are_refused(model):
    cc.datasets.toy(10).write_h5ad("cells.h5ad")
    Path("text").write_text("hello")
    model.write("newer")
    Path("newer").write_bytes(Path("newer").read_bytes().replace(b"-model 3 ", b"-model 4 ", 1))
    for path, message in {
        "cells.h5ad": "not a cellconform",
        "text": "not a",
        "no": "no model",
        "newer": "Upgrade",
    }.items():
        with pytest.raises(ValueError, match=message):
            cc.read_model(path)


def test_damage_never_passes_silently(model):
    model.write("m")
    whole, rng = Path("m").read_bytes(), np.random.default_rng(0)
    for trial, place in enumerate([2100, *rng.integers(512, len(whole) - 64, size=40)], 1):
        Path("m").write_bytes(whole[:place] + (rng.bytes(64) + whole[place + 64 :] if trial % 4 else b""))
        with pytest.raises(ValueError, match="damaged"):
            cc.read_model("m")


@pytest.mark.parametrize("name", ["logit", "parameters", "adaptive_knn"])
def test_models_of_format_1_open(name):
    result = ad.read_h5ad(STORED / "format1-result.h5ad")
    again = cc.tl.annotate(result, cc.read_model(STORED / f"format1-{name}.cellconform"), key_added="again", copy=True)
    if name == "adaptive_knn":
        assert (again.obs["again_prediction"] == again.obs["cell_type"].astype(str)).mean() > 0.6
    else:
        np.testing.assert_allclose(again.obsm["again_probabilities"], result.obsm["conformal_probabilities"], atol=1e-4)


@pytest.mark.parametrize("name", ["logit", "parameters"])
def test_models_of_format_2_open(name):
    result = ad.read_h5ad(STORED / "format2-result.h5ad")
    again = cc.tl.annotate(result, cc.read_model(STORED / f"format2-{name}.cellconform"), key_added="again", copy=True)
    known = again.obs[again.obs["cell_type"] != "B cell"]
    assert (known["again_prediction"].astype(str) == known["conformal_prediction"].astype(str)).mean() > 0.9
    assert ("X_again_umap" in again.obsm) == (name == "logit")


def test_a_result_of_format_2_opens_whole():
    result = ad.read_h5ad(STORED / "format2-result.h5ad")
    redrawn = cc.tl.update_sets(result, copy=True)
    assert cc.get.sets(result).sum(axis=1).tolist() == result.obs["conformal_size"].tolist()
    for name in ("prediction", "novelty_pvalue", "novel_group", "level_1", "level_2", "level_3"):
        assert redrawn.obs[f"conformal_{name}"].astype(str).equals(result.obs[f"conformal_{name}"].astype(str))
    # A redraw is by the present guard, which covers unfamiliar cells by themselves.
    is_familiar = result.obs["conformal_status"] != "novel"
    assert is_familiar.equals(redrawn.obs["conformal_status"] != "novel")
    assert (cc.get.sets(redrawn) == cc.get.sets(result)).all(axis=1)[is_familiar].mean() > 0.99
    assert "MS4A1" in cc.tl.explain(result, "novel 1")["novel 1"]


@pytest.mark.parametrize("name", ["studies", "adaptive_knn"])
@pytest.mark.parametrize("n_genes", [40, 35])  # with fewer genes, the model's cells are trained on anew
def test_models_of_format_2_from_studies_or_with_neighbours_annotate(name, n_genes):
    query = ad.read_h5ad(STORED / "format2-reviewed.h5ad")
    query = query[query.obs["cell_type"] != "B cell", :n_genes].copy()
    cc.tl.annotate(query, cc.read_model(STORED / f"format2-{name}.cellconform"), key_added="again")
    assert cc.tl.evaluate(query, "cell_type", key="again")["accuracy"].iloc[0] > 0.7


def test_a_model_of_format_3_knows_which_genes_were_filled_in():
    model = cc.read_model(STORED / "format3-studies.cellconform")
    assert model.measured_shares.min() < 0.7 < model.measured_shares.max()
    assert len(model.cells.circles) == len(model.cells)
    query = cc.datasets.toy(200, n_genes=40, rng=5)[:, :35].copy()
    cc.tl.annotate(query, model)
    assert cc.tl.evaluate(query, "cell_type")["accuracy"].iloc[0] > 0.7


def test_a_reviewed_result_from_several_studies_keeps_its_answers_and_merged_labels():
    result = ad.read_h5ad(STORED / "format2-reviewed.h5ad")
    redrawn = cc.tl.update_sets(result, alpha=0.05, copy=True)
    answers = result.obs["expert"].dropna()
    assert redrawn.obs.loc[answers.index, "conformal_set"].str.strip('"').tolist() == answers.tolist()
    assert redrawn.obs["conformal_reviewed"].sum() == len(answers) == 20
    merged = cc.get.merged_labels(cc.read_model(STORED / "format2-studies.cellconform"))
    assert merged.set_index("label").loc["NK", "becomes"] == "natural killer cell"
    assert cc.get.merged_labels(redrawn).equals(merged)


def test_a_result_of_format_1_opens_whole():
    result = ad.read_h5ad(STORED / "format1-result.h5ad")
    assert result.uns["conformal"]["format_version"] == 1
    redrawn = cc.tl.update_sets(result, copy=True)
    assert cc.get.sets(redrawn).equals(cc.get.sets(result))
    assert redrawn.obs["conformal_label"].tolist() == result.obs["conformal_label"].tolist()
    assert "MS4A1" in cc.tl.explain(result)["B cell"]
    assert cc.tl.evaluate(result, "cell_type")["coverage"].iloc[0] > 0.8


@pytest.mark.parametrize("name", ["logit", "parameters", "adaptive_knn"])
def test_no_array_of_format_1_is_lost(name):
    def arrays(path):
        found = []
        with h5py.File(path) as file:
            file.visititems(lambda at, item: found.append((at, item[()])) if isinstance(item, h5py.Dataset) else None)
        # Format 1 named its classes, and gave every classifier the logit's blend.
        # Its hierarchy had no levels, and its temperature was part of the weights.
        skipped = ("record", "levels", "inverse_temperature", *["blend"] * (name == "adaptive_knn"))
        return {str(np.asarray(value).tolist()) for at, value in found if not at.endswith(skipped)}

    cc.read_model(old := STORED / f"format1-{name}.cellconform").write("new")
    assert arrays(old) == arrays("new")
