"""Products and sums of a sparse matrix's rows, in float32."""

import numpy as np
from scipy import sparse

from .._arrays import Array
from ._csr import buffers, wrap_csr
from ._kernels import multiply

_LANES = 8  # floats that a processor multiplies at once


def product(block: sparse.csr_array, tables: Array, which: Array | None = None) -> Array:
    """``block @ tables``, or each row times the table `which` it names. Rows that a table lacks count as zero."""
    tables, which = (tables[None], np.zeros(block.shape[0])) if which is None else (tables, which)
    n_tables, n_rows, width = tables.shape
    padded = np.zeros((n_tables, block.shape[1], -(-width // _LANES) * _LANES), np.float32)
    padded[:, :n_rows, :width] = tables
    sums = np.zeros((block.shape[0], padded.shape[2]), np.float32)
    multiply(buffers(block), padded, which.astype(np.uint64), sums)
    return np.ascontiguousarray(sums[:, :width])


def group_sums(block: sparse.csr_array, groups: Array, n_groups: int) -> Array:
    """Groups by columns: the sum of each group's rows."""
    # With columns of their own for each group, all entries make one row, whose repeats densifying adds up.
    indices = np.repeat((groups * np.intp(block.shape[1])).astype(np.int32), np.diff(block.indptr))
    indices += block.indices
    as_one_row = wrap_csr(block.data, indices, block.indptr[[0, -1]], n_groups * block.shape[1])
    return as_one_row.toarray().reshape(n_groups, block.shape[1])
