"""Sparse rows that have been scaled and centred, and still cost only as much as their stored values."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .._arrays import Array, one_hot
from ._csr import per_entry, with_data
from ._products import product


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
        return replace(self, values=self.values[rows], factors=self.factors[rows], codes=self.codes[rows])

    def __matmul__(self, table: Array) -> Array:
        found = product(self.values, table)
        found *= self.factors[:, None]
        found -= self._of_rows(self.offsets @ table)
        return found

    def __rmatmul__(self, table: Array) -> Array:
        found = (self.values.T @ (table.T * self.factors[:, None]).astype(np.float32, copy=False))[: self.shape[1]].T
        sums = table.sum(axis=1)[:, None] if len(self.offsets) == 1 else table @ one_hot(self.codes, len(self.offsets))
        found -= sums @ self.offsets
        return found

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._dense, dtype, copy=copy)

    @cached_property
    def _dense(self) -> Array:
        dense = with_data(self.values, self.values.data * per_entry(self.values, self.factors)).toarray()
        dense = np.ascontiguousarray(dense[:, : self.shape[1]])
        if self.offsets.any():
            dense -= self._of_rows(self.offsets)
        dense.flags.writeable = False
        return dense

    def _of_rows(self, by_code: Array) -> Array:
        return by_code if len(by_code) == 1 else by_code[self.codes]


Rows = Any  # an array or `ScaledRows`


def moved_rows(rows: Rows, offsets: Array, divisors: Array, groups: Array) -> Rows:
    """``(rows - offsets[groups]) / divisors[groups, None]``."""
    if not isinstance(rows, ScaledRows):
        return (rows - offsets[groups]) / divisors[groups, None]
    pairs, codes = np.unique(rows.codes * len(offsets) + groups, return_inverse=True)
    old, new = np.divmod(pairs, len(offsets))
    joined = (rows.offsets[old] + offsets[new]) / divisors[new, None]
    return ScaledRows(rows.values, rows.factors / divisors[groups], joined, codes)
