"""The space that classifiers work in: chosen genes, normalised to one total, logged and scaled."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from .._arrays import Array, column_means, group_means, one_hot, summed_into, unit
from .._sparse import Rows, ScaledRows, add_columns, group_sums, of_columns, row_squares, view_rows
from .._threads import MOST_THREADS, even_slices, in_threads
from .._tuned import TUNED
from ._cells import ReferenceCells
from ._depth import logged
from ._genes import markers, variable_genes

_LARGEST_TOTAL = 20_000
_GENES = 1000, 2000  # the fewest and the most by default
_GENES_PER_LABEL = 20
_CLIP = 10
_ENTRIES_PER_THREAD = 2**20


@dataclass(frozen=True, eq=False)
class GeneSpace:
    """Turns blocks of cells into the scaled values of some genes: the classifier's, and then any of the query's own.

    `slots` sends each input column to its gene, to `len(scale)` if it counts toward a cell's total only, or to one
    more if it is ignored. A `total` of 0 marks features, which are neither normalised nor logged.
    """

    slots: Array
    total: float
    mean: Array
    scale: Array
    unit_length: bool = False

    @property
    def n_genes(self) -> int:
        """The number of the classifier's genes."""
        return len(self.mean)

    @property
    def chosen(self) -> Array:
        """The input column of each of the classifier's genes."""
        return np.flatnonzero(self.slots < self.n_genes)

    def for_columns(self, columns: Array) -> "GeneSpace":
        """The same space for another matrix, given the place of each of its columns among this one's, or -1."""
        return replace(self, slots=np.append(self.slots, np.int32(len(self.scale) + 1))[columns])

    def with_own_genes(self, query: Any) -> "GeneSpace":
        """The space with the query's variable genes added, which show the types that the reference lacks."""
        if not self.total:
            return self
        own = variable_genes(logged(query, self.total), int(TUNED.own_genes))
        own = own[self.slots[own] == self.n_genes]
        slots = np.where(self.slots < self.n_genes, self.slots, self.slots + len(own))
        slots[own] = self.n_genes + np.arange(len(own))
        return replace(self, slots=slots, scale=np.append(self.scale, np.full(len(own), self.scale.min())))

    def __call__(self, block: Any) -> Rows:
        """What a classifier sees of the cells."""
        return self.centred(self.levels(block)[0])

    def levels(self, block: Any) -> tuple[Any, Array]:
        """The scaled values of all genes, and each cell's depth: 0 if it has no counts on the classifier's genes."""
        width = len(self.scale)
        if not self.total:
            values = (summed_into(block, self.slots, width) - self.mean) / self.scale
            return values.clip(-_CLIP, _CLIP).astype(np.float32), np.ones(len(values), np.float32)
        counts, rest = add_columns(block, self.slots, width)
        depths = counts.sum(axis=1) + rest
        values = logged(counts, self.total, depths)
        values.data /= of_columns(values, self.scale.astype(np.float32))
        # The classifier's genes come first in each row.
        has_chosen = np.diff(values.indptr) > 0
        has_chosen[has_chosen] = values.indices[values.indptr[:-1][has_chosen]] < self.n_genes
        return values, depths * has_chosen

    def depths(self, block: Any) -> Array:
        """Each cell's counts on the genes that are not ignored."""
        return block @ (self.slots <= len(self.scale)).astype(np.float32)

    def centred(self, levels: Any) -> Rows:
        """The classifier's part of `levels`."""
        if not self.total:
            return levels
        if not self.unit_length:  # as in models of format 1
            return ScaledRows.of(levels, np.ones(levels.shape[0]), self.mean / self.scale[: self.n_genes])
        return _unit_rows(levels, self.mean)

    def directions(self, levels: Any) -> Rows:
        """`levels` as unit vectors with no negative entry. A feature's low values count as a gene of their own."""
        if not self.total:
            return unit(np.maximum(np.hstack([levels, -levels]), 0))
        return _unit_rows(levels, np.zeros(len(self.scale)))


def _unit_rows(levels: sparse.csr_array, offset: Array) -> ScaledRows:
    """As many of the first columns as the offset has, at unit length, less the offset."""
    return ScaledRows.of(levels, 1 / np.maximum(np.sqrt(row_squares(levels, len(offset))), 1e-12), offset)


def fit_space(
    cells: ReferenceCells,
    n_labels: int,
    *,
    n_top_genes: int | None,
    is_embedding: bool,
    gene_weights: Array | None = None,
) -> tuple[GeneSpace, Rows]:
    """Choose and scale genes on training cells, and return those in the space. An embedding is kept whole."""
    values, total, sizes = cells.values, 0.0, np.bincount(cells.labels, minlength=n_labels)
    if sparse.issparse(values):
        depths = cells.depths
        total = float(np.clip(TUNED.total_per_depth * np.median(depths), 1, _LARGEST_TOTAL))
        (sums, squares), origin = _logged_sums(cells, n_labels, total, depths), np.zeros(values.shape[1])
        means = sums / np.maximum(sizes, 1, dtype=np.float32)[:, None]
    else:
        origin = values[0].astype(np.float64)  # features may vary little around a large value
        values = values - origin
        squares, means = np.ones(len(cells)) @ values**2, group_means(values, one_hot(cells.labels, n_labels))
    mean = sizes @ means / len(cells)
    spread = np.sqrt(np.maximum(squares / len(cells) - mean**2, 0))
    spread[spread < 1e-12 * np.abs(origin)] = 0
    if not spread.any():
        raise ValueError("No gene or feature that is shared with the query varies among the reference's cells.")

    # Features have units of their own, so one's spread says nothing about another's.
    same_units = bool(total) or is_embedding
    contrast = (means - mean) / (spread + same_units * spread.mean() / 2 + (spread == 0))
    usual = int(np.clip(_GENES_PER_LABEL * n_labels, *_GENES))
    n_genes = len(mean) if is_embedding else n_top_genes or usual
    chosen = markers(contrast if total else np.abs(contrast), sizes, spread > 0, n_genes)
    slots = np.full(len(mean), len(chosen), dtype=np.int32)
    slots[chosen] = np.arange(len(chosen))
    scale = spread[chosen] + same_units * TUNED.spread_floor * spread[chosen].mean()
    scale = scale if gene_weights is None else scale / gene_weights[chosen]
    if not total:
        space = GeneSpace(slots, total, (mean + origin)[chosen], scale)
        return space, space(cells.values)
    space = GeneSpace(slots, total, np.zeros(len(chosen), np.float32), scale.astype(np.float32), unit_length=True)
    scaled = space(cells.values)
    centre = column_means(scaled)
    return replace(space, mean=centre), replace(scaled, offsets=centre[None])


def _logged_sums(cells: ReferenceCells, n_labels: int, total: float, depths: Array) -> tuple[Array, Array]:
    """Each gene's logged values summed for each label, and their squares summed over all cells."""

    def of_rows(rows: slice) -> tuple[Array, Array]:
        values, labels = logged(view_rows(cells.values, rows), total, depths[rows]), cells.labels[rows]
        return group_sums(values, labels, n_labels), group_sums(values, 0 * labels, 1, power=2)[0]

    n_parts = min(cells.values.nnz // _ENTRIES_PER_THREAD + 1, MOST_THREADS)
    sums, squares = zip(*in_threads(of_rows, even_slices(len(cells), n_parts)), strict=True)
    return reduce(np.add, sums), reduce(np.add, squares)
