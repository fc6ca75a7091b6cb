"""Which genes each sample has measured. Joining samples on all their genes fills the others with zeros."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._arrays import Array
from .._sparse import group_sums, with_rows_added
from ._cells import ReferenceCells

_SURE_TO_SHOW = 8  # cells in which a gene is expected; chance leaves it out of them all once in 3,000 times
_GAPS = 0.1  # the share of such genes that a sample must lack
_STRAY = 0.02  # the share of a sample's entries that may lie outside its panel
_MOST_PANELS = 12
_REFERENCE_CELLS = 1500


class Panels(NamedTuple):
    """`measured` is panels by genes, and `of_batch` has each batch's panel."""

    measured: Array
    of_batch: Array


def find_panels(counts: sparse.csr_array, batches: Array, n_batches: int, reference: ReferenceCells) -> Panels:
    """Group batches by the genes that they measured. A sample without gaps has measured all, seen or not.

    A gap is a gene that no cell of a sample shows, although most of the reference's types would.
    """
    reference = reference[np.arange(0, len(reference), len(reference) // _REFERENCE_CELLS + 1)]
    types = np.unique(reference.labels, return_inverse=True)[1]
    sizes = np.bincount(types)
    usual = np.quantile(group_sums(reference.values, types, len(sizes), power=0) / sizes[:, None], 0.25, axis=0)
    # A shallow cell shows fewer genes, so it counts as a part of one.
    worth = np.bincount(batches, np.minimum(counts.sum(axis=1) / np.median(reference.depths), 1), n_batches)

    panels: list[Array] = []
    of_batch = np.zeros(n_batches, np.intp)
    for batch in np.argsort(-worth, kind="stable")[: np.count_nonzero(worth)]:
        cells, due = _n_showing(counts, np.flatnonzero(batches == batch)), usual * worth[batch] >= _SURE_TO_SHOW
        lacks = due & (cells == 0)
        # A type that merely does not express some genes shows about as many others in a cell or two.
        lacks &= lacks.sum() > 2 * np.sum(due & (cells > 0) & (cells <= 2))
        own = cells > 0 if lacks.sum() > max(_GAPS * due.sum(), 2) else np.ones(len(due), dtype=bool)
        misfits = [
            max(cells @ ~panel / cells.sum() / _STRAY, (lacks & panel).sum() / max(_GAPS * (due & panel).sum(), 2))
            for panel in panels
        ]
        if not panels or (min(misfits) > 1 and len(panels) < _MOST_PANELS):
            panels.append(own)
            misfits.append(0)
        of_batch[batch] = np.argmin(misfits)
    return Panels(np.array(panels or [np.ones(len(usual), dtype=bool)]), of_batch)


def _n_showing(counts: sparse.csr_array, rows: Array) -> Array:
    """For each gene, how many of these cells show it."""
    return with_rows_added(np.zeros((1, counts.shape[1]), "f"), counts, 0 * rows, rows, np.ones(len(rows)), power=0)[0]
