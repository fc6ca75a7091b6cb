"""CSR arrays on buffers that exist already."""

import numpy as np
from scipy import sparse

from .._arrays import Array


def wrap_csr(data: Array, indices: Array, indptr: Array, n_columns: int) -> sparse.csr_array:
    """A CSR array on these very buffers. scipy's constructor would copy slices of larger ones."""
    block = sparse.csr_array((len(indptr) - 1, n_columns), dtype=np.float32)
    block.data, block.indices = data, indices.astype(np.int32, copy=False)
    block.indptr = indptr.astype(np.int32, copy=False)
    return block


def with_data(block: sparse.csr_array, data: Array) -> sparse.csr_array:
    """The same pattern of entries with other values."""
    return wrap_csr(data.astype(np.float32, copy=False), block.indices, block.indptr, block.shape[1])


def view_rows(block: sparse.csr_array, rows: slice) -> sparse.csr_array:
    """Consecutive rows, without a copy."""
    indptr = block.indptr[rows.start : rows.stop + 1]
    stored = slice(indptr[0], indptr[-1])
    return wrap_csr(block.data[stored], block.indices[stored], indptr - indptr[0], block.shape[1])


def per_entry(block: sparse.csr_array, per_row: Array) -> Array:
    """One number for each row, repeated for each of its stored entries."""
    return np.repeat(per_row.astype(np.float32), np.diff(block.indptr))


def buffers(block: sparse.csr_array) -> tuple[Array, Array, Array]:
    """The data, indices and index pointer as compiled loops take them."""
    data, indices = np.ascontiguousarray(block.data, np.float32), np.ascontiguousarray(block.indices, np.int32)
    return data, indices.view(np.uint32), block.indptr.astype(np.uint64)


def intact(block: sparse.csr_array) -> sparse.csr_array:
    """The block, if its indices fit its shape. Compiled loops trust them, so every matrix from outside passes here."""
    (data, indices, _), indptr = buffers(block), block.indptr
    fits = indptr[0] >= 0 and indptr[-1] <= min(len(data), len(indices)) and (indptr[1:] >= indptr[:-1]).all()
    if not fits or indices.max(initial=0) >= max(block.shape[1], 1):
        raise ValueError("A sparse matrix is damaged: its indices do not fit its shape.")
    return block
