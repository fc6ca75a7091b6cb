"""The loops that most of the time goes to. Indices are unsigned, which spares numba a test for negative ones.

A product keeps its working row at the start of a `room`, and a table in lines after `HEAD`. From that, and from a
16-bit width in whole `LANES`, the compiler can tell that the two never overlap. Testing for it would double the time.
"""

from typing import Any

import numpy as np

from .._arrays import Array
from .._compiled import kernel

BINS = 32  # for the columns that go nowhere; with one, each addition would wait for the one before
LANES = 16  # floats in a cache line, which some processors multiply at once
HEAD = 2**16
_1, _2, _4, _6, _8, _LANES, _HEAD = np.array([1, 2, 4, 6, 8, LANES, HEAD], np.uint64)
Buffers = tuple[Array, Array, Array]  # a CSR matrix's data, indices and index pointer
_ANY_ORDER = {"contract", "reassoc"}  # of additions, so that several are done at once


@kernel()
def add_up(old: Buffers, new: Buffers, targets: Array, dense: Array, is_filled: Array, rest: Array) -> None:
    """Add up each row at its `targets` in `dense`: the new columns, `BINS` for its `rest`, and those dropped."""
    (data, indices, indptr), (new_data, new_indices, new_indptr) = old, new
    width, n_stored = np.uint64(len(is_filled)), np.uint64(0)
    for row in range(len(rest)):
        for entry in range(indptr[row], indptr[row + 1]):
            dense[targets[indices[entry]]] += data[entry]
        for place in range(width):
            is_filled[place] = dense[place] != 0
        for place in range(width):
            # An empty place is written too, and then overwritten, which is faster than a branch.
            new_indices[n_stored] = place
            n_stored += is_filled[place]
        for entry in range(new_indptr[row], n_stored):
            new_data[entry] = dense[new_indices[entry]]
        total = 0.0
        for place in range(width, width + np.uint64(BINS)):
            total += dense[place]
        for place in range(width + np.uint64(BINS)):
            dense[place] = 0
        new_indptr[row + 1], rest[row] = n_stored, total


@kernel(fastmath=_ANY_ORDER)
def multiply(block: Buffers, room: Array, firsts: Array, rows: Array, sums: Array) -> None:
    """Set these `rows` of `sums` to the block's row times the table that starts at its line among `firsts`."""
    (data, indices, indptr), width = block, np.uint16(sums.shape[1]) // _LANES * _LANES

    def pair(first: Any, entry: Any) -> tuple[Any, ...]:
        line, following = np.uint32(first + indices[entry]), np.uint32(first + indices[entry + _1])
        return data[entry], _HEAD + line * width, data[entry + _1], _HEAD + following * width

    for row in rows:
        entry, end, first = indptr[row], indptr[row + _1], firsts[row]
        while entry + _8 <= end:  # eight at a time, to load and store the total less often
            (a, i, b, j), (c, k, d, m) = pair(first, entry), pair(first, entry + _2)
            (e, n, f, p), (g, q, h, r) = pair(first, entry + _4), pair(first, entry + _6)
            entry += _8
            for y in range(width):
                half = a * room[i + y] + b * room[j + y] + c * room[k + y] + d * room[m + y]
                room[y] += half + e * room[n + y] + f * room[p + y] + g * room[q + y] + h * room[r + y]
        for last in range(entry, end):
            a, i = data[last], _HEAD + np.uint32(first + indices[last]) * width
            for y in range(width):
                room[y] += a * room[i + y]
        for y in range(width):
            sums[row, y], room[y] = room[y], 0


@kernel(fastmath=_ANY_ORDER)
def multiply_transposed(block: Buffers, table: Array, room: Array) -> None:
    """Add to the lines in `room` the block's transpose times the table."""
    (data, indices, indptr), width = block, np.uint16(table.shape[1]) // _LANES * _LANES
    for row in range(np.uint64(len(table))):
        for y in range(width):
            room[y] = table[row, y]
        for entry in range(indptr[row], indptr[row + _1]):
            value, line = data[entry], _HEAD + indices[entry] * width
            for y in range(width):
                room[line + y] += value * room[y]


@kernel()
def add_rows(block: Buffers, rows: Array, groups: Array, weights: Array, power: int, sums: Array) -> None:
    """Add each of the `rows`, times its weight and then to the `power`, to its group's `sums`, as far as they go."""
    data, indices, indptr = block
    for turn in range(len(rows)):
        row, group, weight = rows[turn], groups[turn], weights[turn]
        for entry in range(indptr[row], indptr[row + _1]):
            value, column = weight * data[entry], indices[entry]
            if column < sums.shape[1]:
                sums[group, column] += value if power == 1 else value * value if power else np.float32(value != 0)


@kernel(fastmath=_ANY_ORDER)
def add_squares(block: Buffers, width: int, sums: Array) -> None:
    """Each row's sum of squares over the first `width` columns."""
    data, indices, indptr = block
    for row in range(len(sums)):
        total = np.float32(0)
        for entry in range(indptr[row], indptr[row + 1]):
            total += data[entry] * data[entry] * np.float32(indices[entry] < width)
        sums[row] = total


@kernel()
def look_up(table: Array, indices: Array, found: Array) -> None:
    """As `take`, which would first copy the indices to 64 bits."""
    for entry in range(len(indices)):
        found[entry] = table[indices[entry]]
