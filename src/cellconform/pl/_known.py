"""The cells whose true label is known, for the plots that compare with it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._palette import label_order
from .._results import Result, keys
from ..ontology import accepted_labels
from ._canvas import plain


class Known(NamedTuple):
    """Labelled cells. Codes from the number of reference labels upwards are not among its labels."""

    rows: NDArray[np.intp]
    truth: NDArray[np.integer]
    types: NDArray[np.intp]  # the codes that occur, in the hierarchy's order
    counts: NDArray[np.intp]  # cells of each of `types`
    captions: list[str]  # name and cell count of each of `types`
    pvalues: NDArray[np.float64]  # of each cell's true label; 0 if the reference lacks it
    lacking: list[str]  # the names that no label of the reference agrees with


def known_cells(result: Result, label_key: str) -> Known:
    """Gather the cells that have a value in `label_key`. Those that were trained on are no test, and are left out."""
    truth, names = result.truth(label_key)
    rows = np.flatnonzero((truth >= 0) & ~result.marked(keys.PINNED))
    if not len(rows):
        raise ValueError(f"No cell has a label in .obs[{label_key!r}], apart from any that were trained on.")
    truth, n_labels = truth[rows], len(result.labels)
    counts = np.bincount(truth, minlength=len(names))
    order = np.append(label_order(result.hierarchy), np.arange(n_labels, len(names)))
    types = order[counts[order] > 0]
    accepted = accepted_labels(list(names), result.hierarchy)
    lacks = accepted.sum(axis=1) == 0
    captions = [
        f"{plain(names[code], 48)} ({counts[code]:,}{', not in reference' * int(lacks[code])})" for code in types
    ]
    pvalues = np.zeros(len(rows))
    for code, label in np.argwhere(accepted & (counts > 0)[:, None]):
        own = np.flatnonzero(truth == code)
        pvalues[own] = np.maximum(pvalues[own], result.pvalues[rows[own], label])
    return Known(rows, truth, types, counts[types], captions, pvalues, [names[code] for code in types[lacks[types]]])


def share_in_title(result: Result, known: Known, is_right: NDArray[np.bool_], what: str) -> str:
    """The share of cells that are right. Types that the reference lacks, or spells otherwise, can never be."""
    can_be = known.truth < len(result.labels)
    share = f"({is_right.mean():.1%} {what}"
    return (
        f"{share};\n{is_right[can_be].mean():.1%} for the reference's types)" if 0 < can_be.mean() < 1 else f"{share})"
    )
