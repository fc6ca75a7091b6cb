"""The loops that most of the time goes to. Indices are unsigned, which spares numba a test for negative ones."""

import numpy as np

from .._arrays import Array
from .._compiled import kernel

BINS = 32  # for the columns that go nowhere; with one, each addition would wait for the one before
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
def multiply(block: Buffers, tables: Array, which: Array, sums: Array) -> None:
    """Add to each row of `sums` the block's row times the table `which` it names."""
    data, indices, indptr = block
    for row in range(len(sums)):
        table, total, entry = tables[which[row]], sums[row], indptr[row]
        while entry + np.uint64(8) <= indptr[row + 1]:  # eight at a time, to load and store the total less often
            x, at = data[entry:], indices[entry:]
            a, b, c, d, e, f, g, h = x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7]
            i, j, k, m, n, p, q, r = at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7]
            for y in range(len(total)):
                half = a * table[i, y] + b * table[j, y] + c * table[k, y] + d * table[m, y]
                total[y] += half + e * table[n, y] + f * table[p, y] + g * table[q, y] + h * table[r, y]
            entry += np.uint64(8)
        for last in range(entry, indptr[row + 1]):
            a, i = data[last], indices[last]
            for y in range(len(total)):
                total[y] += a * table[i, y]


@kernel(fastmath=_ANY_ORDER)
def multiply_transposed(block: Buffers, table: Array, sums: Array) -> None:
    """Add to `sums` the block's transpose times the table."""
    data, indices, indptr = block
    for row in range(np.uint64(len(table))):
        for entry in range(indptr[row], indptr[row + np.uint64(1)]):
            value, column = data[entry], indices[entry]
            for y in range(np.uint64(table.shape[1])):
                sums[column, y] += value * table[row, y]


@kernel()
def add_rows(block: Buffers, rows: Array, groups: Array, weights: Array, squared: bool, sums: Array) -> None:
    """Add each of the `rows`, times its weight and then perhaps `squared`, to its group's `sums`, as far as they go."""
    data, indices, indptr = block
    for turn in range(len(rows)):
        row, group, weight = rows[turn], groups[turn], weights[turn]
        for entry in range(indptr[row], indptr[row + np.uint64(1)]):
            value, column = weight * data[entry], indices[entry]
            if column < sums.shape[1]:
                sums[group, column] += value * value if squared else value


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
