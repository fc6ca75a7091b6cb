import matplotlib.pyplot as plt
import numpy as np
import pytest
from handmade import LABELS, PROFILES, TREE, annotated
from matplotlib.colors import to_hex, to_rgb

import cellconform as cc
from cellconform._palette import INCONCLUSIVE_COLOR, NOVEL_COLOR, label_order, set_colors
from cellconform.ontology import build_hierarchy

AWKWARD = {"B": r"_B $\nonsense{$ cell", "mono": "a monocyte with a very long name " * 5}
PLOTS = [
    *(
        ("embedding", {"color": color})
        for color in (None, "level_1", "level_2_score", "label", "ancestor", "set", "status", "size", "truth")
    ),
    ("ontology", {"cell": "cell4"}),
    ("ontology", {"groupby": "truth", "group": AWKWARD["B"]}),
    ("set_sizes", {}),
    ("set_sizes", {"groupby": "truth"}),
    *(("coverage", {"label_key": "truth", "kind": kind}) for kind in ("type", "alpha", "beta")),
    ("confusion", {"label_key": "truth"}),
    ("proportions", {"groupby": "truth"}),
    ("proportions", {"groupby": "well", "label_key": "truth"}),
    ("proportions", {"groupby": "well", "level": 2}),
    ("pvalues", {"label_key": "truth"}),
    ("pvalues", {}),
    ("feature_weights", {}),
]


@pytest.fixture(scope="module")
def adata():
    adata = annotated(
        list(PROFILES) * 10,
        rename=AWKWARD,
        extra_uns={"feature_groups": ["$x$^", "shape"]},
        extra_obsm={"feature_weights": np.random.default_rng(0).dirichlet([3, 1], 70)},
    )
    adata.obs["truth"] = adata.obs["kind"].replace({**AWKWARD, "T": "CD8", "anything": None, "novel": "platelet"})
    adata.obs["well"] = np.arange(70) // 7
    return adata


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize(("name", "options"), PLOTS)
def test_nothing_is_cut_off_and_awkward_names_stay_text(adata, name, options):
    ax = getattr(cc.pl, name)(adata, **options)
    ax.figure.canvas.draw()
    drawn = ax.figure.get_tightbbox()
    assert (drawn.min >= 0).all()
    assert (drawn.max <= ax.figure.get_size_inches()).all()
    assert ax.get_title()
    assert ax.get_xlabel()


@pytest.mark.parametrize(("name", "options"), dict(PLOTS).items())
def test_a_given_axes_is_used_as_it_is(adata, name, options):
    figure, ax = plt.subplots(figsize=(5, 4))
    assert getattr(cc.pl, name)(adata, ax=ax, **options) is ax
    assert plt.get_fignums() == [figure.number]
    assert figure.get_size_inches().tolist() == [5, 4]


def test_palette_follows_the_hierarchy():
    hierarchy = build_hierarchy(LABELS, ontology=TREE)
    assert [LABELS[code] for code in label_order(hierarchy)] == ["CD4", "CD8", "B", "mono"]
    sets = np.vstack([np.eye(4), [1, 0, 1, 0], [1, 1, 1, 0], np.ones(4), np.zeros(4)]).astype(bool)
    colors = set_colors(hierarchy, sets)
    lightness = np.array([to_rgb(color) for color in colors]) @ [0.21, 0.72, 0.07]
    assert lightness[:4].max() < lightness[4] < lightness[5]
    assert len(set(colors[:6])) == 6
    assert colors[6:] == [INCONCLUSIVE_COLOR] * 2
    assert set_colors(hierarchy, sets[4:5]) == colors[4:5]


@pytest.mark.parametrize(
    "color", [None, "level_1", "label", "prediction", "conformal_prediction", "ancestor", "set", "status"]
)
def test_novel_cells_are_black_and_on_top(adata, color):
    dots = cc.pl.embedding(adata, color=color).collections[0]
    assert [to_hex(face) == NOVEL_COLOR for face in dots.get_facecolors()] == [False] * 60 + [True] * 10
    assert set(dots.get_offsets()[60:, 0]) == set(adata.obsm["X_umap"][adata.obs["kind"] == "novel", 0])


def test_legend_is_in_the_hierarchy_s_order():
    ax = cc.pl.embedding(annotated(["B", "novel", "mono", "T", "CD8", "CD4", "B"]))
    assert legend_of(ax) == ["T (1)", "CD4 (1)", "CD8 (1)", "B (2)", "mono (1)", "novel (1)"]


def test_sets_that_control_a_loss_are_drawn_without_a_target_coverage():
    adata = annotated(LABELS, options={"loss": "distance"})
    for kind in ("type", "alpha"):
        assert not any("target" in entry for entry in legend_of(cc.pl.coverage(adata, "kind", kind=kind)))
    with pytest.raises(ValueError, match="control a loss"):
        cc.pl.coverage(adata)


def test_a_crowded_map_is_thinned_but_keeps_outliers_and_counts():
    adata = annotated(["B"] * 100_000 + ["mono"] * 2)
    adata.obsm["X_umap"][-1] = 9
    ax = cc.pl.embedding(adata)
    points = ax.collections[0].get_offsets()
    assert len(points) < 50_000
    assert points.max() == 9
    assert legend_of(ax) == ["B (100,000)", "mono (2)"]


def test_ontology_adds_up_the_mass_and_marks_the_set():
    texts = cc.pl.ontology(annotated(["T"]), cell=0).texts
    names, masses = texts[::2], texts[1::2]
    shown = {name.get_text(): mass.get_text() for name, mass in zip(names, masses, strict=True)}
    assert (shown["all labels"], shown["lymphoid"], shown["T"], shown["CD8"]) == ("100%", "98%", "96%", "46%")
    assert [name.get_text() for name in names if name.get_fontweight() == "bold"] == ["T", "CD4", "CD8"]


def test_confusion_and_coverage_count_the_right_cells(adata):
    # Rows: CD4, CD8, B, mono, platelet. Columns: the four labels, then novel.
    expected = np.eye(5)
    expected[1, :2] = 0.5
    np.testing.assert_array_equal(cc.pl.confusion(adata, "truth").images[0].get_array(), expected)
    assert cc.pl.coverage(adata, "truth").collections[1].get_offsets()[:, 0].tolist() == [1, 1, 1, 1, 0]
    assert legend_of(cc.pl.coverage(adata))[0].startswith("Beta(91, 10)")


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("embedding", {"basis": "tsne"}, "X_umap"),
        ("embedding", {"reference": "model"}, "AnnData"),
        ("embedding", {"groupby": "absent"}, "absent"),
        ("embedding", {"color": "colour"}, "prediction"),
        ("ontology", {"cell": "nobody"}, "matches 0"),
        ("ontology", {"groupby": "kind"}, "both groupby and group"),
        ("coverage", {"kind": "alpha"}, "needs label_key"),
        ("confusion", {"label_key": "absent"}, "absent"),
        ("pvalues", {"labels": ["NK"]}, "NK"),
        ("feature_weights", {}, "adaptive_knn"),
    ],
)
def test_bad_arguments_are_named_and_leave_no_figure(name, options, cause):
    with pytest.raises(ValueError, match=cause):
        getattr(cc.pl, name)(annotated(["B", "T"]), **options)
    assert not plt.get_fignums()


def test_reviewed_cells_do_not_count_towards_coverage():
    adata = annotated(["B"] * 4)
    adata.obs["truth"] = ["B", "B", "B", "mono"]
    adata.obsm["conformal_pinned"] = np.array([[True], [True], [False], [False]])
    assert "50.0% overall" in cc.pl.coverage(adata, "truth").get_title()


@pytest.mark.parametrize("plot", [cc.pl.coverage, cc.pl.confusion])
def test_a_title_tells_apart_the_types_that_the_reference_lacks(plot):
    adata = annotated(["B"] * 4)
    adata.obs["truth"] = ["B", "B cells, naive", "mast", "mast"]
    title = plot(adata, "truth").get_title()
    assert "(25.0% " in title
    assert "100.0% for the reference's types" in title


def test_a_palette_in_uns_is_followed():
    adata = annotated(["B", "B"])
    adata.uns["conformal_label_colors"] = ["#123456"]
    assert to_hex(cc.pl.embedding(adata, color="label").collections[0].get_facecolors()[0]) == "#123456"
