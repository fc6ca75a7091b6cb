import logging

import numpy as np
import pytest

from cellconform.ontology import _sources, accepted_labels, build_hierarchy, match

BLOOD = ["CD14 Mono", "CD4 T", "CD8 T", "NK", "Memory B", "Naive B"]


def name_beside(label, others):
    return match([label, *others]).loc[0, "name"]


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("pDC", "plasmacytoid dendritic cell"),
        ("Macrophages_2", "macrophage"),
        ("T activated", "T cell"),
        ("Endothelial ACKR1", "endothelial cell"),
        ("T/NK", "lymphocyte"),
        ("CD16 Mono", "monocyte"),
        ("Endothelial cell_Ly6c1 high", "endothelial cell"),
        ("B cell_Jchain high", "B cell"),
        ("B cell lineage", "lymphocyte of B lineage"),
    ],
)
def test_a_label_gets_its_term_or_one_above(label, name):
    assert name_beside(label, BLOOD) == name


@pytest.mark.parametrize(
    "label",
    [
        "cluster 7",
        "Doublet",
        "Cycling",
        "Immature",
        "NK-like",
        "NK progenitor",
        "NK/xqz",
        "xq Macrophage",
        "non-myeloid",
        "K562",
    ],
)
def test_a_label_that_may_be_something_else_gets_no_wrong_term(label):
    assert name_beside(label, BLOOD) in ("", "pre-natural killer cell")


@pytest.mark.parametrize(
    ("label", "others", "wrong"),
    [
        ("MuSCs", ["fast muscle cell", "slow muscle cell", "smooth muscle cell"], "muscle cell"),
        ("Early PC precursor", BLOOD, "progenitor"),
        ("Upper layer neurons", ["astrocyte", "interneuron", "pyramidal neuron"], "motor"),
    ],
    ids=["a capital starts a word", "one word explains one piece", "the label has another word in its place"],
)
def test_a_chance_likeness_gives_no_term(label, others, wrong):
    assert wrong not in name_beside(label, others)


def test_the_other_labels_tell_the_tissue():
    assert name_beside("beta", ["alpha", "delta", "acinar", "ductal"]) == "type B pancreatic cell"
    assert name_beside("beta", ["astrocyte", "motor neuron", "oligodendrocyte"]) != "type B pancreatic cell"


def test_terms_do_not_depend_on_the_order_of_the_labels():
    forward, backward = (match(labels).set_index("label")["term"] for labels in (BLOOD, BLOOD[::-1]))
    assert forward.equals(backward[BLOOD])


def test_expression_confirms_a_doubtful_reading_and_withdraws_a_misplaced_one():
    labels = ["DC", "monocyte", "macrophage", "astrocyte", "oligodendrocyte", "Astro 2"]
    myeloid, glial = [[5, 0, 1], [5, 0, 2], [5, 0, -1]], [[0, 5, 0], [0, 5, 1]]

    def found(profiles):
        table = build_hierarchy(labels, profiles=profiles).term_table
        return table["name"][0], table["name"][-1]

    assert found([*myeloid, *glial, [0, 5, 0.5]]) == ("dendritic cell", "astrocyte")
    assert found([[0, 5, 0.2], *myeloid[1:], *glial, [5, 0, 2.1]]) == ("", "")


def test_a_label_takes_the_term_of_those_that_start_and_look_like_it():
    labels = ["Oligo Qzx Wvy", "Oligo progenitor Qzx", "Oligo 1", "Oligo 2", "astrocyte", "neuron", "monocyte"]
    alike, others = [[5, 0, 0.1 * n] for n in range(4)], [[2, 0, 3], [2, 0, -3], [0, 9, 0]]
    assert name_beside(labels[0], labels[1:]) == ""
    names = build_hierarchy(labels, profiles=alike + others).term_table["name"]
    assert names[0] == "oligodendrocyte" != names[1]
    assert build_hierarchy(labels, profiles=[[0, 9, 0.1], *alike[1:], *others]).term_table["name"][0] == ""


def test_adjectives_alone_give_a_term_only_if_expression_agrees():
    labels = ["CD8+ Naive Cytotoxic", "CD8+ Cytotoxic T", "CD4 Memory T", "CD4 Naive T", "B cell", "monocyte"]
    profiles = [[5, 0, 0], [5, 0, 1], [5, 0, -1], [5, 0, -2], [0, 5, 0], [0, 0, 9]]
    assert name_beside(labels[0], labels[1:]) == ""
    assert "T cell" in build_hierarchy(labels, profiles=profiles).term_table["name"][0]


def test_suggested_accepts_what_is_left_and_is_refused_where_nothing_suggests():
    table = match([*BLOOD, "Mk", "cluster 7"], terms="suggested").set_index("label")
    assert table.loc["Mk", ["name", "matched_by"]].tolist() == ["megakaryocyte", "suggestion"]
    assert (table.loc["NK", "matched_by"], table.loc["cluster 7", "term"]) == ("reading", "")
    with pytest.raises(ValueError, match="needs an ontology"):
        build_hierarchy("ab", ontology="learned", terms="suggested", profiles=np.eye(2))


def test_the_log_counts_the_terms_in_one_line(caplog):
    with caplog.at_level(logging.INFO, logger="cellconform"):
        build_hierarchy(["B cell", "CD4 T", "CD8 T", "cluster 7"])
    assert caplog.messages == [
        "3 of 4 labels have an ontology term, 2 of them matched automatically; cc.get.terms lists them."
    ]


def test_a_label_below_its_guessed_term_does_not_stand_for_the_whole_term():
    hierarchy = build_hierarchy(["T activated", "CD4 T", "CD8 T", "B cell"])
    accepted = accepted_labels(["T activated", "T cell", "gamma-delta T cell"], hierarchy)
    assert accepted.tolist() == [[True, False, False, False], [True, True, True, False], [False] * 4]


def test_a_learned_hierarchy_does_not_load_the_ontology(monkeypatch):
    monkeypatch.setattr(_sources, "_cell_ontology", None)
    assert len(build_hierarchy(BLOOD, ontology="learned", profiles=np.eye(6)).levels) == 3
