"""Exact nearest neighbours among a few thousand unit vectors."""

import numpy as np

from ._arrays import Array
from ._threads import even_slices, in_threads

_COSINES_AT_ONCE = 2**18  # these stay in the processor's cache


def nearest(cells: Array, among: Array, k: int) -> tuple[Array, Array]:
    """For each cell, the `k` rows of `among` with the largest cosines, best first, and those cosines."""
    cells, by_column = cells.astype(np.float32, copy=False), np.ascontiguousarray(among.T, np.float32)
    shape = len(cells), min(k, len(among))
    found, cosines = np.empty(shape, np.int32), np.empty(shape, np.float32)

    def search(part: slice) -> None:
        table = cells[part] @ by_column
        rows = np.arange(len(table))
        # For so few, striking out the best again and again is several times faster than partitioning.
        for rank in range(shape[1]):
            found[part, rank] = best = table.argmax(axis=1)
            cosines[part, rank], table[rows, best] = table[rows, best], -np.inf

    list(in_threads(search, even_slices(len(cells), len(cells) * len(among) // _COSINES_AT_ONCE + 1)))
    return found, cosines
