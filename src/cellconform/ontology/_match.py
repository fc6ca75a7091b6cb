"""Showing the user which terms their labels have, and which they might have."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from .._garbage import uncollected
from .._messages import check_whole, listing, logger
from ._sources import load_vocabulary
from ._terms import GUESSED, Resolution, assign, check_label_count
from ._vocabulary import Vocabulary

_LINES_IN_LOG = 10


@uncollected()
def match(labels: Iterable[object], *, ontology: Any = "cl", terms: Any = None, n_suggestions: int = 5) -> pd.DataFrame:
    """Find the term of each label, as `annotate` does, and suggest others.

    Ids and primary names resolve for certain. Other labels are read as abbreviations or synonyms, in the light of
    the rest, so pass all of a reference's labels together. Where a reading is in doubt, the label gets a term higher
    up, or none. Correct the `term` column as you see fit, and pass the table to `annotate` as `terms`.

    Parameters
    ----------
    labels
        The labels, such as a column of `.obs`. Repeats and missing values are skipped.
    ontology
        `"cl"` for the embedded Cell Ontology, an OBO file, a `networkx.DiGraph`, or a `parent,child` table or its path.
    terms
        Terms that you have already chosen: a mapping, or a `label,term` table or its path. `"suggested"` gives
        each label that is left without a term its first suggestion.
    n_suggestions
        The most suggestions for one label.

    Returns
    -------
    A row for each label: `label`; `term` and its `name`, both "" if unresolved; `matched_by`, which is "name", "id",
    "replaced id", "reading" or "suggestion", or else "unresolved", "obsolete id" or "unknown id"; and the names and
    ids of likely terms, best first, as lists in `suggestions` and `suggested_terms`.

    Examples
    --------
    >>> import cellconform as cc
    >>> table = cc.ontology.match(["B cells", "NK", "pDC", "cluster 7"])
    >>> table["name"].tolist()
    ['B cell', 'natural killer cell', 'plasmacytoid dendritic cell', '']
    """
    if isinstance(labels, str | pd.DataFrame) or not isinstance(labels, Iterable):
        raise ValueError("labels must be a list or one column of labels, such as reference.obs['cell_type'].")
    check_whole("n_suggestions", n_suggestions, 0)
    distinct = list(dict.fromkeys(str(label) for label in dict.fromkeys(labels) if not pd.isna(label)))
    check_label_count(distinct)
    vocabulary = load_vocabulary(ontology)
    found = assign(distinct, vocabulary, terms)
    suggested = [list(entry.suggestions[:n_suggestions]) for entry in found]
    return pd.DataFrame(
        {
            "label": distinct,
            "term": [entry.term for entry in found],
            "name": [vocabulary.names.get(entry.term, "") for entry in found],
            "matched_by": [entry.how for entry in found],
            "suggestions": [[vocabulary.names[term] for term in offer] for offer in suggested],
            "suggested_terms": suggested,
        }
    )


def log_matches(labels: Sequence[str], found: Sequence[Resolution], vocabulary: Vocabulary) -> None:
    """Say how many labels have a term, unless all name their own, and where the user's choice was not followed."""
    lines = []
    n_guessed = sum(entry.how in GUESSED for entry in found)
    missing = [label for label, entry in zip(labels, found, strict=True) if not entry.term]
    if not vocabulary.is_ontology and missing:
        lines.append(f"The hierarchy ({vocabulary.source}) lacks {listing(missing)}, so they stand outside its groups.")
    elif n_guessed or missing:
        lines.append(
            f"{len(labels) - len(missing)} of {len(labels)} labels have an ontology term"
            + f", {n_guessed} of them matched automatically" * bool(n_guessed)
            + "; cc.get.terms lists them."
        )
    for label, entry in zip(labels, found, strict=True):
        if not vocabulary.is_ontology:
            break
        if entry.how == "replaced id":
            lines.append(f"The id of {label!r} is obsolete, and its replacement {entry.term} is used.")
        elif entry.given and not vocabulary.find(entry.given)[0]:
            fate = "is matched by its own name" if entry.term else "has none"
            hint = f" Did you mean {vocabulary.names[entry.suggestions[0]]!r}?" if entry.suggestions else ""
            lines.append(f"{entry.given!r} is not a current term, so {label!r} {fate}.{hint}")
    if len(lines) > _LINES_IN_LOG:
        lines[_LINES_IN_LOG:] = [f"The same goes for {len(lines) - _LINES_IN_LOG} more labels."]
    if lines:
        logger.info("\n".join(lines))
