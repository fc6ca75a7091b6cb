"""From labels and a source of terms to a hierarchy."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._garbage import uncollected
from .._messages import listing
from ._attach import attach
from ._columns import column_groups, from_columns, read_paths
from ._draft import Draft
from ._expression import directions, group_alike
from ._group_names import name_levels
from ._hierarchy import MATCHED_BY, TERM_NAMES, Hierarchy, levels_of, nodes_of
from ._match import log_matches
from ._sources import load_vocabulary
from ._terms import Resolution, assign, check_label_count, resolve
from ._words import as_id


@uncollected()
def build_hierarchy(
    labels: Iterable[str],
    *,
    ontology: Any = "cl",
    terms: Any = None,
    profiles: ArrayLike | None = None,
    levels: pd.DataFrame | None = None,
    sizes: ArrayLike | None = None,
) -> Hierarchy:
    """Arrange labels in a hierarchy.

    Parameters
    ----------
    labels
        The distinct labels, in the order that the hierarchy keeps.
    ontology
        `"cl"` for the embedded Cell Ontology, `"learned"` to cluster `profiles`, an OBO file, a `networkx.DiGraph`
        with edges from parent to child, or a `parent,child` table or its path.
    terms
        Each label's term, as an id or a name: a mapping, a `label,term` table or its path, or the output of `match`.
        Labels that it does not list are matched as by `match`. `"suggested"` accepts first suggestions too.
    profiles
        One mean vector for each label, such as its centroid in scaled expression. It checks the matched terms, and
        groups the labels that have no term or that share one. Without it, labels with no term hang under the root.
    levels
        Columns of annotation with a row for each cell, from the coarsest to the labels. They replace `ontology`.
    sizes
        The number of cells with each label. A group that has no better name is named after its largest member.

    Examples
    --------
    >>> import cellconform as cc
    >>> terms = {"CD4 T": "CL:0000624", "CD8 T": "CL:0000625"}
    >>> cc.ontology.build_hierarchy(["CD4 T", "CD8 T", "B cells"], terms=terms).names
    ('CD4 T', 'CD8 T', 'B cells', 'mature alpha-beta T cell', 'lymphocyte')
    """
    labels = [str(label) for label in labels]
    check_label_count(labels)
    if not labels:
        raise ValueError("A hierarchy needs labels, and there are none.")
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise ValueError(f"Give each label once: {listing(repeated)} came more often.")
    alike = None if profiles is None else directions(profiles, len(labels))
    counts = None if sizes is None else np.asarray(sizes, dtype=np.float64)
    if counts is not None and (counts.shape != (len(labels),) or not (counts >= 0).all()):
        raise ValueError(f"sizes must have a number of cells for each of the {len(labels)} labels.")

    if levels is None:
        vocabulary = load_vocabulary(ontology)
        found = assign(labels, vocabulary, terms, alike)
    else:
        paths = read_paths(levels, labels)
        vocabulary, own_terms = from_columns(paths, labels, list(levels.columns[:-1]))
        given = resolve(labels, vocabulary, terms)
        found = [
            Resolution(term, "columns" if term else "unresolved", entry.given)
            for term, entry in zip(own_terms, given, strict=True)
        ]
    if vocabulary.source == "learned" and alike is None:
        raise ValueError("ontology='learned' needs profiles: one mean vector for each label.")

    draft = Draft(labels, [e.term if vocabulary.is_ontology else as_id(e.term) or as_id(e.given) for e in found])
    attach(draft, vocabulary, [entry.term for entry in found], alike)
    if alike is not None:
        group_alike(draft, alike, range(len(labels)), [code for code, entry in enumerate(found) if not entry.term])
    if vocabulary.source != "learned":
        log_matches(labels, found, vocabulary)
    notes = {TERM_NAMES: [vocabulary.names.get(e.term, "") for e in found], MATCHED_BY: [e.how for e in found]}
    hierarchy = replace(draft.finish(vocabulary.source), sizes=counts, notes=notes)
    if levels is None:
        return replace(hierarchy, given_levels=levels_of(hierarchy, alike))
    return replace(hierarchy, given_levels=name_levels(column_groups(paths), labels, nodes_of(hierarchy).sizes, {}))
