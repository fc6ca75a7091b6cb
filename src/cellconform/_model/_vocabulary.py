"""One list of labels for several studies."""

import re
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._arrays import Array
from .._inputs import PLACEHOLDER, natural_order
from .._messages import quiet
from .._studies import Kinship, Pool, merge_by_expression, parted
from ..ontology import SUGGESTED, adds_words, build_hierarchy, nested_labels, spelling_key, whole_terms, within_terms
from ._merged import EXPRESSION, KEPT, SPELLING, TERM

_NUMBERED = re.compile(r"(c|clust(er)?|group|leiden|louvain)?[ _.-]?\d+", re.IGNORECASE)


class Vocabulary(NamedTuple):
    """The merged labels, their given terms, and which are kinds of which. `leaders` has the entry that names each."""

    labels: tuple[str, ...]
    terms: dict[str, str]
    under: Array
    leaders: Array
    of_entry: Array
    reasons: list[str]


def merge_labels(entries: pd.DataFrame, pool: Pool, of_cell: Array, ontology: Any, *, suggested: bool) -> Vocabulary:
    """Merge by spelling, by term and by expression. An entry is a `label` of a `study`, with any given `term`."""
    sizes, texts = np.bincount(of_cell), entries["label"].to_numpy(object)
    # Cluster 3 of one study is not that of another.
    is_local = [bool(_NUMBERED.fullmatch(text) or PLACEHOLDER.fullmatch(text)) for text in texts]
    spelled = _codes([(row,) if is_local[row] else spelling_key(text) for row, text in enumerate(texts)])
    pool = parted(pool, of_cell, spelled)
    heads = _leaders(spelled, sizes, entries["term"] != "")
    names, given = _distinct_names(entries, heads), _given_terms(entries, heads)
    ids, whole, kinship = _kinship(names, ontology, SUGGESTED if suggested else given or None)

    present = np.zeros((len(names), len(pool.rows)), int)
    present[spelled[of_cell], pool.studies] = 1
    # A study that gives one term to two labels tells them apart, and then expression must say which is which.
    is_plain = {term: present[np.array(whole) == term].sum(axis=0).max() == 1 for term in set(whole) - {""}}
    termed = _codes([term if is_plain.get(term) else code for code, term in enumerate(whole)])
    firsts = np.ix_(*[np.unique(termed, return_index=True)[1]] * 2)
    groups, under = merge_by_expression(pool, termed[spelled[of_cell]], Kinship(*(table[firsts] for table in kinship)))
    merged = groups[termed[spelled]]

    # A merged label takes a name that is true of all its cells, and then the one that says the most.
    is_broader = (kinship.under[np.ix_(spelled, spelled)] & (merged == merged[:, None])).any(axis=1)
    has_term = [np.array(found)[spelled] != "" for found in (ids, whole)]
    usage = sizes, entries["label"].str.len(), np.bincount(exact := _codes(texts))[exact], np.bincount(spelled)[spelled]
    leaders = _leaders(merged, *usage, *has_term, entries["term"] != "", is_broader, ~np.array(is_local))
    labels = _distinct_names(entries, leaders)
    order = sorted(range(len(labels)), key=lambda code: natural_order(labels[code]))
    leaders, place = leaders[order], np.empty(len(groups), np.intp)
    place[merged[leaders]] = np.arange(len(leaders))
    of_entry, own_ids = place[merged], np.array(ids)[spelled]
    reasons = [
        KEPT if row == leader else SPELLING if spelled[row] == spelled[leader]
        else TERM if own_ids[row] and own_ids[row] == own_ids[leader] else EXPRESSION
        for row, leader in enumerate(leaders[of_entry])
    ]  # fmt: skip
    under = under[np.ix_(merged[leaders], merged[leaders])]
    return Vocabulary(
        tuple(_distinct_names(entries, leaders)), _given_terms(entries, leaders), under, leaders, of_entry, reasons
    )


def _codes(keys: Sequence[Hashable]) -> Array:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _leaders(groups: Array, *merits: Any) -> Array:
    """The best entry of each group. The last merit counts most."""
    order = np.lexsort([-np.asarray(merit, np.float64) for merit in merits])
    return order[np.unique(groups[order], return_index=True)[1]]


def _distinct_names(entries: pd.DataFrame, rows: Array) -> list[str]:
    own = entries.iloc[rows]
    return own["label"].mask(own["label"].duplicated(keep=False), own["label"] + " (" + own["study"] + ")").tolist()


def _given_terms(entries: pd.DataFrame, rows: Array) -> dict[str, str]:
    return {
        name: term
        for name, term in zip(_distinct_names(entries, rows), entries["term"].iloc[rows], strict=True)
        if term
    }


def _kinship(names: list[str], ontology: Any, terms: Any) -> tuple[list[str], list[str], Kinship]:
    """Each name's term, the terms that are not broader than their names, and what follows from them."""
    by_words = adds_words(names)
    if isinstance(ontology, list | tuple) or (isinstance(ontology, str) and ontology == "learned"):
        return [""] * len(names), [""] * len(names), Kinship(by_words, np.zeros_like(by_words))
    with quiet():
        hierarchy = build_hierarchy(names, ontology=ontology, terms=terms)
    whole, under, within = whole_terms(hierarchy), nested_labels(hierarchy), within_terms(hierarchy)
    terms = np.array(hierarchy.term_table["name"])
    same = (terms != "") & (terms == terms[:, None])
    # A guessed term is at worst too broad, so it still tells labels apart.
    apart = (terms != "") & (terms != "")[:, None] & ~same & ~within & ~within.T
    return terms.tolist(), whole, Kinship(under | by_words & ~apart & ~under.T, apart)
