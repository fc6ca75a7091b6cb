"""Products and sums of a sparse matrix's rows, in float32."""

from math import prod
from typing import Literal

import numpy as np
from scipy import sparse

from .._arrays import Array
from ._csr import buffers
from ._kernels import HEAD, LANES, add_rows, add_squares, multiply, multiply_transposed

Power = Literal[0, 1, 2]  # 0 counts the values that are not zero


def product(block: sparse.csr_array, tables: Array, which: Array | None = None) -> Array:
    """``block @ tables``, or each row times the table `which` it names. Rows that a table lacks count as zero."""
    tables, which = (tables[None], np.zeros(block.shape[0])) if which is None else (tables, which.astype(np.intp))
    n_tables, n_rows, width = tables.shape
    room, padded = _room(n_tables, block.shape[1], width=width)
    sums = np.empty((block.shape[0], padded.shape[2]), np.float32)
    padded[:, :n_rows, :width] = tables
    order = which.argsort(kind="stable")  # a table stays in the cache while its rows take their turns
    multiply(buffers(block), room, (which * block.shape[1]).astype(np.uint64), order.astype(np.uint64), sums)
    return sums[:, :width]


def transposed_product(block: sparse.csr_array, table: Array) -> Array:
    """``block.T @ table``."""
    width = table.shape[1]
    room, sums = _room(block.shape[1], width=width)
    padded = np.zeros((block.shape[0], sums.shape[1]), np.float32)
    padded[:, :width] = table
    multiply_transposed(buffers(block), padded, room)
    return sums[:, :width]


def group_sums(
    block: sparse.csr_array, groups: Array, n_groups: int, factors: Array | None = None, *, power: Power = 1
) -> Array:
    """Groups by columns: the sum of each group's rows, each times its factor and then to the `power`."""
    factors, sums = np.ones(len(groups)) if factors is None else factors, np.zeros((n_groups, block.shape[1]), "f")
    return with_rows_added(sums, block, groups, np.arange(len(groups)), factors, power=power)


def with_rows_added(
    sums: Array, block: sparse.csr_array, groups: Array, rows: Array, weights: Array, *, power: Power = 1
) -> Array:
    """`sums`, once the first columns of each of the block's `rows`, times its weight, were added to its group's."""
    groups, rows = groups.astype(np.uint64), rows.astype(np.uint64)
    assert len(groups) == len(rows) == len(weights)
    assert not len(rows) or (groups.max() < len(sums) and rows.max() < block.shape[0])
    add_rows(buffers(block), rows, groups, weights.astype(np.float32), power, sums)
    return sums


def row_squares(block: sparse.csr_array, width: int) -> Array:
    """Each row's sum of squared entries in the first `width` columns."""
    sums = np.empty(block.shape[0], np.float32)
    add_squares(buffers(block), np.uint32(width), sums)
    return sums


def _room(*shape: int, width: int) -> tuple[Array, Array]:
    """Zeros for a compiled product, and the lines of whole lanes that follow their head."""
    assert width <= HEAD - LANES
    shape = *shape, -(-width // LANES) * LANES
    spare = np.zeros(HEAD + prod(shape) + LANES, np.float32)
    # numpy would let lanes straddle cache lines, and so be loaded twice.
    room = spare[-spare.__array_interface__["data"][0] // spare.itemsize % LANES :]
    return room, room[HEAD : HEAD + prod(shape)].reshape(shape)
