"""Moving the columns of a sparse matrix: choosing genes, ordering them and joining repeats."""

import numpy as np
from scipy import sparse

from .._arrays import Array
from ._csr import buffers, wrap_csr
from ._kernels import BINS, add_up, look_up


def of_columns(block: sparse.csr_array, per_column: Array) -> Array:
    """One 32-bit number for each column, repeated for each of its stored entries."""
    assert per_column.shape == block.shape[1:]
    found = np.empty(len(block.indices), per_column.dtype)
    look_up(np.array(per_column).view(np.uint32), buffers(block)[1], found.view(np.uint32))
    return found


def move_columns(block: sparse.csr_array, places: Array, width: int) -> sparse.csr_array:
    """The entries, in their order, with each column at its place below `width`, or dropped if that is -1."""
    kept = np.flatnonzero(places >= 0)
    if len(kept) < len(places):
        block = block[:, kept]
        data, indptr = block.data, block.indptr
    else:  # scipy may sort the result in place, which would scramble a block that shared its buffers
        data, indptr = block.data.copy(), block.indptr.copy()
    return wrap_csr(data, of_columns(block, places[kept].astype(np.int32)), indptr, width)


def add_columns(block: sparse.csr_array, places: Array, width: int) -> tuple[sparse.csr_array, Array]:
    """The columns added up at their `places` below `width`, and each row's sum over those placed at `width`.

    The result has sorted indices and no stored zeros, so it does not depend on how the block was stored.
    """
    n_rows, bins = block.shape[0], width + np.arange(block.shape[1]) % BINS + BINS * (places != width)
    targets = np.where((places >= 0) & (places < width), places, bins)
    targets = targets.astype(np.uint16 if width + 2 * BINS <= 2**16 else np.uint32)  # to fit the fastest cache
    room = min(block.nnz, n_rows * width) + 1
    data, indices, indptr = np.empty(room, np.float32), np.empty(room, np.uint32), np.zeros(n_rows + 1, np.uint64)
    dense, rest = np.zeros(width + 2 * BINS, np.float32), np.empty(n_rows, np.float32)
    add_up(buffers(block), (data, indices, indptr), targets, dense, np.empty(width, np.uint8), rest)
    return wrap_csr(data[: indptr[-1]], indices[: indptr[-1]].view(np.int32), indptr, width), rest
