"""Sparse rows that have been scaled and centred, and still cost only as much as their stored values."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .._arrays import Array, group_means, one_hot, squares
from ._csr import view_rows
from ._products import group_sums, product, row_squares, transposed_product, with_rows_added


@dataclass(frozen=True, eq=False)
class ScaledRows:
    """The table ``factors[:, None] * values - offsets[codes]``, as wide as `offsets`, without working it out.

    Both steps are linear, so they can follow a product with `@`. For anything else numpy gets the dense table.
    """

    values: sparse.csr_array
    factors: Array
    offsets: Array
    codes: Array

    __array_priority__ = 1  # an array to the left of `@` leaves the product to this class
    ndim = 2

    @classmethod
    def of(cls, values: sparse.csr_array, factors: Array, offset: Array) -> "ScaledRows":
        """With one offset for all rows."""
        return cls(values, factors.astype(np.float32), offset[None].astype(np.float32), np.zeros(len(factors), np.intp))

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return len(self.factors), self.offsets.shape[1]

    def __len__(self) -> int:
        return len(self.factors)

    def __getitem__(self, rows: Any) -> "ScaledRows":
        is_run = isinstance(rows, slice) and rows == slice(*rows.indices(len(self))[:2]) and rows.start <= rows.stop
        values = view_rows(self.values, rows) if is_run else self.values[rows]
        return replace(self, values=values, factors=self.factors[rows], codes=self.codes[rows])

    def __matmul__(self, table: Array) -> Array:
        return self._finished(product(self.values, table), table)

    def __rmatmul__(self, table: Array) -> Array:
        found = transposed_product(self.values, table.T * self.factors[:, None])[: self.shape[1]].T
        sums = table.sum(axis=1)[:, None] if len(self.offsets) == 1 else table @ one_hot(self.codes, len(self.offsets))
        found -= sums @ self.offsets
        return found

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._dense, dtype, copy=copy)

    @cached_property
    def _dense(self) -> Array:
        rows, dense = np.arange(len(self)), (-self.offsets).astype(np.float32)[self.codes]
        with_rows_added(dense, self.values, rows, rows, self.factors).flags.writeable = False
        return dense

    def _finished(self, products: Array, table: Array) -> Array:
        """``self @ table``, given ``self.values @ table``."""
        found, offsets = products * self.factors[:, None].astype(np.float32), self.offsets @ table
        found -= offsets if len(offsets) == 1 else offsets[self.codes]
        return found


Rows = Any  # an array or `ScaledRows`


def products(*pairs: tuple[Rows, Array]) -> list[Array]:
    """``rows @ table`` for each pair. Scalings of the same values need only one pass over those."""
    first, tables = pairs[0][0], [table for _, table in pairs]
    if not all(isinstance(rows, ScaledRows) and rows.values is first.values for rows, _ in pairs):
        return [rows @ table for rows, table in pairs]
    edges = np.cumsum([0, *(table.shape[1] for table in tables)])
    joined = np.zeros((max(map(len, tables)), edges[-1]), np.float32)
    for table, start, stop in zip(tables, edges, edges[1:], strict=False):
        joined[: len(table), start:stop] = table
    parts = np.split(product(first.values, joined), edges[1:-1], axis=1)
    return [rows._finished(part, table) for part, (rows, table) in zip(parts, pairs, strict=True)]


def combined_rows(weights: Any, rows: Rows) -> Array:
    """``weights @ rows`` for sparse weights. scipy would make the rows dense first."""
    if not isinstance(rows, ScaledRows):
        return weights @ rows
    entries = weights.tocoo()
    sums = np.ascontiguousarray(weights @ one_hot(rows.codes, len(rows.offsets)) @ -rows.offsets, np.float32)
    return with_rows_added(sums, rows.values, entries.row, entries.col, entries.data * rows.factors[entries.col])


def squared_lengths(rows: Rows) -> Array:
    """As `squares`. The values must have no repeated index."""
    if not isinstance(rows, ScaledRows):
        return squares(rows)
    along = product(rows.values, rows.offsets[:, :, None], rows.codes)[:, 0]
    own = rows.factors * row_squares(rows.values, rows.shape[1])
    return rows.factors * (own - 2 * along) + squares(rows.offsets)[rows.codes]


def group_moments(rows: Rows, groups: Array, n_groups: int) -> tuple[Array, Array]:
    """Groups by columns: the means and the variances, which are 0 for an empty group."""
    sizes = np.bincount(groups, minlength=n_groups).astype(np.float32)[:, None]
    if sparse.issparse(rows):
        rows = ScaledRows.of(rows, np.ones(len(groups)), np.zeros(rows.shape[1]))
    if isinstance(rows, ScaledRows) and len(rows.offsets) == 1:
        sums = (group_sums(rows.values, groups, n_groups, rows.factors, power=each) for each in (1, 2))
        means, powers = (each[:, : rows.shape[1]] / np.maximum(sizes, 1) for each in sums)
        return means - rows.offsets * (sizes > 0), np.maximum(powers - means**2, 0)
    means, powers = (group_means(np.asarray(rows) ** power, one_hot(groups, n_groups)) for power in (1, 2))
    return means, np.maximum(powers - means**2, 0)


def moved_rows(rows: Rows, offsets: Array, divisors: Array, groups: Array) -> Rows:
    """``(rows - offsets[groups]) / divisors[groups, None]``."""
    if not isinstance(rows, ScaledRows):
        return (rows - offsets[groups]) / divisors[groups, None]
    pairs, codes = np.unique(rows.codes * len(offsets) + groups, return_inverse=True)
    old, new = np.divmod(pairs, len(offsets))
    joined = (rows.offsets[old] + offsets[new]) / divisors[new, None]
    return ScaledRows(rows.values, rows.factors / divisors[groups], joined, codes)
