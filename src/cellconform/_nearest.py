"""Exact nearest neighbours among a few thousand unit vectors."""

import numpy as np

from ._arrays import Array
from ._compiled import kernel
from ._threads import even_slices, in_threads

_COSINES_AT_ONCE = 2**19  # these stay in the processor's cache


def nearest(cells: Array, among: Array, k: int) -> tuple[Array, Array]:
    """For each cell, the `k` rows of `among` with the largest cosines, best first, and those cosines."""
    cells, by_column = cells.astype(np.float32, copy=False), np.ascontiguousarray(among.T, np.float32)
    shape = len(cells), min(k, len(among))
    rows, cosines = np.zeros(shape, np.int32), np.full(shape, -np.inf, np.float32)

    def search(part: slice) -> None:
        _keep_largest(cells[part] @ by_column, rows[part], cosines[part])

    list(in_threads(search, even_slices(len(cells), len(cells) * len(among) // _COSINES_AT_ONCE + 1)))
    return rows, cosines


@kernel()
def _keep_largest(table: Array, columns: Array, values: Array) -> None:
    last = values.shape[1] - 1
    for row in range(len(table)):
        least = values[row, last]
        for column in range(table.shape[1]):
            value = table[row, column]
            if value > least:
                place = last
                while place > 0 and values[row, place - 1] < value:
                    values[row, place], columns[row, place] = values[row, place - 1], columns[row, place - 1]
                    place -= 1
                values[row, place], columns[row, place] = value, column
                least = values[row, last]
