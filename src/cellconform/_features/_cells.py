"""Rows of expression, and their move onto the genes that two objects share."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from .._arrays import Array, summed_into
from .._inputs import Values
from .._sparse import add_columns, move_columns
from ._depth import as_molecules, depth_classes, depths_of, thin, thinning_rates


@dataclass(frozen=True, eq=False)
class ReferenceCells:
    """Reference cells: sparse counts or dense features, with codes of label and batch.

    A sample weight is how many of the reference's training cells a cell represents, and 0 for a calibration cell.
    Where cells filled in each other's genes, they did so within their `circles`, which must be held out whole.
    """

    values: Any
    labels: Array
    batches: Array
    sample_weights: Array
    circles: Array | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Array) -> "ReferenceCells":
        return ReferenceCells(**{name: own[rows] for name, own in vars(self).items() if own is not None})

    @property
    def training(self) -> "ReferenceCells":
        """The cells that are fitted on."""
        return self[np.flatnonzero(self.sample_weights)]

    @property
    def calibration(self) -> "ReferenceCells":
        """The cells that nothing is fitted on."""
        return self[np.flatnonzero(self.sample_weights == 0)]

    def on_genes(self, columns: Array) -> "ReferenceCells":
        """The same cells on shared genes. See `on_genes`."""
        return replace(self, values=on_genes(self.values, columns))

    @property
    def depths(self) -> Array:
        """Each cell's counts, or 1 for features."""
        return depths_of(self.values)

    def depth_quantiles(self) -> Array:
        """The depths of the reference's training cells, as evenly spaced quantiles."""
        levels = (np.arange(500) + 0.5) / 500
        return np.quantile(self.depths, levels, weights=self.sample_weights, method="inverted_cdf")

    def thinned(self, own_depths: Array, query_depths: Array, rng: np.random.Generator) -> "ReferenceCells":
        """The cells at a shallower query's depths."""
        rates = thinning_rates(len(self), own_depths, query_depths, rng)
        if self.batches.any() and depth_classes(depths := self.depths, self.batches).any():
            for rows in (np.flatnonzero(self.batches == batch) for batch in np.unique(self.batches)):
                rates[rows] = thinning_rates(len(rows), depths[rows], query_depths, rng)
        return replace(self, values=thin(self.values, rates, rng))


def on_genes(block: Any, columns: Array, n_genes: int | None = None) -> Any:
    """A block with each column moved to its place in `columns`. Repeats are summed, and -1 is dropped."""
    n_genes = int(columns.max()) + 1 if n_genes is None else n_genes
    if not sparse.issparse(block):
        return summed_into(block, np.where(columns < 0, n_genes, columns), n_genes)
    if np.bincount(columns[columns >= 0]).max() > 1:
        return add_columns(block, columns, n_genes)[0]
    return move_columns(block, columns, n_genes)


def read_rows(values: Values, rows: Array) -> Any:
    """Rows as molecule counts, or as features."""
    block = values.rows(rows)
    return as_molecules(block) if values.kind == "normalised" else block
