"""Products and sums of a sparse matrix's rows, in float32."""

from math import prod

import numpy as np
from scipy import sparse

from .._arrays import Array
from ._csr import buffers
from ._kernels import add_rows, add_squares, multiply, multiply_transposed

_LANES = 8  # floats that a processor multiplies at once
_CACHE_LINE = 64  # bytes


def product(block: sparse.csr_array, tables: Array, which: Array | None = None) -> Array:
    """``block @ tables``, or each row times the table `which` it names. Rows that a table lacks count as zero."""
    tables, which = (tables[None], np.zeros(block.shape[0])) if which is None else (tables, which)
    n_tables, n_rows, width = tables.shape
    padded, sums = _lanes(n_tables, block.shape[1], width=width), _lanes(block.shape[0], width=width)
    padded[:, :n_rows, :width] = tables
    multiply(buffers(block), padded, which.astype(np.uint64), sums)
    return sums[:, :width]


def transposed_product(block: sparse.csr_array, table: Array) -> Array:
    """``block.T @ table``."""
    width = table.shape[1]
    padded, sums = _lanes(block.shape[0], width=width), _lanes(block.shape[1], width=width)
    padded[:, :width] = table
    multiply_transposed(buffers(block), padded, sums)
    return sums[:, :width]


def group_sums(
    block: sparse.csr_array, groups: Array, n_groups: int, factors: Array | None = None, *, squared: bool = False
) -> Array:
    """Groups by columns: the sum of each group's rows, each times its factor and then perhaps `squared`."""
    factors, sums = np.ones(len(groups)) if factors is None else factors, np.zeros((n_groups, block.shape[1]), "f")
    return with_rows_added(sums, block, groups, np.arange(len(groups)), factors, squared=squared)


def with_rows_added(
    sums: Array, block: sparse.csr_array, groups: Array, rows: Array, weights: Array, *, squared: bool = False
) -> Array:
    """`sums`, once the first columns of each of the block's `rows`, times its weight, were added to its group's."""
    groups, rows = groups.astype(np.uint64), rows.astype(np.uint64)
    assert len(groups) == len(rows) == len(weights)
    assert not len(rows) or (groups.max() < len(sums) and rows.max() < block.shape[0])
    add_rows(buffers(block), rows, groups, weights.astype(np.float32), squared, sums)
    return sums


def row_squares(block: sparse.csr_array, width: int) -> Array:
    """Each row's sum of squared entries in the first `width` columns."""
    sums = np.empty(block.shape[0], np.float32)
    add_squares(buffers(block), np.uint32(width), sums)
    return sums


def _lanes(*shape: int, width: int) -> Array:
    """Zeros in rows of whole lanes. numpy would let these straddle cache lines, and so be loaded twice."""
    shape = *shape, -(-width // _LANES) * _LANES
    room = np.zeros(prod(shape) + _CACHE_LINE // 4, np.float32)
    start = -room.__array_interface__["data"][0] % _CACHE_LINE // 4
    return room[start : start + prod(shape)].reshape(shape)
