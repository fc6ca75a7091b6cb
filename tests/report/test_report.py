import html
import re
import warnings
from unittest.mock import Mock

import matplotlib.pyplot as plt
import numpy as np
import pytest
from handmade import PROFILES, annotated

import cellconform as cc
from cellconform._messages import logger
from cellconform._report._findings import trust
from cellconform._report._methods import methods
from cellconform._results import read

MARKUP = '<script>alert("β")</script> {{ 7 * 7 }}'


def test_the_page_is_self_contained_and_users_text_stays_text(tmp_path):
    diagnostics = {"shared_genes": 1234, "moved": {"inflation": 1.23456, "adapted": True}, "note": MARKUP}
    adata = annotated(list(PROFILES) * 5, rename={"B": MARKUP}, diagnostics=diagnostics)
    adata.obs[MARKUP] = adata.obs["kind"].replace({"B": MARKUP, "T": None})
    cc.report(adata, tmp_path / "page.html", label_key=MARKUP, groupby=MARKUP, title=MARKUP)
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert "href" not in page
    assert set(re.findall(r'src="([^,]*)', page)) == {"data:image/png;base64"}
    for expected in (MARKUP, read(adata).guarantee, "1,234", "moved: inflation", "1.23<", "confidence interval"):
        assert expected in html.unescape(page)
    assert not plt.get_fignums()


def test_neither_an_embedding_nor_true_labels_are_needed(tmp_path):
    adata = annotated(["B", "T"])
    del adata.obsm["X_umap"]
    cc.report(adata, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "estimated range, with no guarantee" in page
    assert "cell0" not in re.sub(r'src="[^"]*"', "", page)


@pytest.mark.parametrize("options", [{"label_key": "absent"}, {"groupby": "absent"}, {"basis": "absent"}])
def test_a_failure_leaves_the_old_file(tmp_path, options):
    (tmp_path / "page.html").write_text("old")
    with pytest.raises(ValueError, match="absent"):
        cc.report(annotated(["B"]), tmp_path / "page.html", **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("options", "words", "authors"),
    [
        ({"alpha": 0.05}, "95% over all cells", ["Vovk"]),
        ({"method": "climb", "coverage": "classwise"}, "within each type", ["Vovk", "Corbetta"]),
        ({"shift": "weighted", "proportions": np.ones(4)}, "given proportions [2]", ["Vovk", "Podkopaev"]),
    ],
)
def test_methods_follow_the_options(options, words, authors):
    paragraph, references = methods(read(annotated(["B", "T"], options=options)), sampled=False)
    assert words in paragraph
    assert [reference.split()[0] for reference in references] == authors


@pytest.mark.parametrize("integrate", ["harmony", "auto"])
def test_harmony_is_cited_only_if_it_ran(integrate):
    pytest.importorskip("harmonypy")
    query = cc.datasets.toy(100, rng=1)
    cc.tl.annotate(query, cc.datasets.toy(), label_key="cell_type", batch_key="donor", integrate=integrate)
    paragraph, references = methods(read(query), sampled=False)
    assert "logistic regression" in paragraph
    assert ("Harmony" in paragraph) == references[0].startswith("Korsunsky") == (integrate == "harmony")


def test_the_page_opens_in_plain_words_and_lists_markers(tmp_path):
    query = cc.datasets.toy(100, rng=1)
    cc.tl.annotate(query, cc.datasets.toy(), label_key="cell_type")
    cc.report(query, tmp_path / "page.html")
    page = html.unescape(re.sub(r'src="[^"]*"', "", (tmp_path / "page.html").read_text(encoding="utf-8")))
    opening = page[page.index("What was found") : page.index("By type")]
    assert query.obs["conformal_level_2"].mode()[0] in opening
    assert "90%" in opening
    assert not re.search("guard|marginal|exchangeable", opening)
    assert ", ".join(cc.tl.explain(query)["B cell"]) in page


@pytest.mark.parametrize("alpha", [0.001, 0.2])
def test_a_mostly_unresolved_result_says_so(tmp_path, caplog, monkeypatch, alpha):
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    query = cc.datasets.toy(200, rng=1)
    cc.tl.annotate(query, cc.datasets.toy(), label_key="cell_type")
    with warnings.catch_warnings(action="ignore"):  # too few calibration cells for the smaller alpha
        cc.tl.update_sets(query, alpha=alpha)
    cc.report(query, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert ("The two share 200 genes" in page) == ("color='level_1'" in caplog.text) == (alpha == 0.001)
    with pytest.raises(ValueError, match="no group of novel cells"):
        cc.tl.explain(query, "novel")


@pytest.mark.parametrize(("basis", "groupby"), [("spatial", "kind"), ("umap", None)])
def test_sections_of_a_tissue_are_not_drawn_on_top_of_each_other(tmp_path, monkeypatch, basis, groupby):
    adata = annotated(["B", "mono"] * 5, params={"query_batch_key": "kind"})
    adata.obsm["spatial"] = adata.obsm["X_umap"]
    monkeypatch.setattr(cc.pl, "embedding", embedding := Mock(wraps=cc.pl.embedding))
    cc.report(adata, tmp_path / "page.html", basis=basis)
    assert embedding.call_args.kwargs["groupby"] == groupby


def test_observed_coverage_agrees_with_evaluate_and_names_what_it_cannot_count(tmp_path):
    query = cc.tl.annotate(cc.datasets.toy(rng=1), cc.datasets.toy(), label_key="cell_type", copy=True)
    truth = query.obs["cell_type"].astype(str)
    query.obs["checked"] = truth.mask(truth.str.contains("T cell"), "T cell").replace("B cell", "Bee")
    cc.report(query, tmp_path / "page.html", label_key="checked")
    page = html.unescape((tmp_path / "page.html").read_text(encoding="utf-8"))
    assert f"<b>{cc.tl.evaluate(query, 'checked')['coverage'].iloc[0]:.1%}</b> have it" in page
    assert "the cells labelled 'Bee', which" in page


@pytest.mark.parametrize(("unseen_share", "advice"), [(0.02, "Checking about 100"), (0.4, "Name those first")])
def test_a_guarantee_is_offered_only_where_the_reference_has_enough_of_the_types(unseen_share, advice):
    query = cc.tl.annotate(cc.datasets.toy(shift=1.0, rng=1), cc.datasets.toy(), label_key="cell_type", copy=True)
    query.uns["conformal"]["diagnostics"]["unseen_share"] = unseen_share
    assert advice in " ".join(trust(read(query)))
