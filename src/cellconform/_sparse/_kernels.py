"""The loops that most of the time goes to. Indices are unsigned, which spares numba a test for negative ones."""

import numpy as np

from .._arrays import Array
from .._compiled import kernel

BINS = 32  # for the columns that go nowhere; with one, each addition would wait for the one before
Buffers = tuple[Array, Array, Array]  # a CSR matrix's data, indices and index pointer


@kernel()
def add_up(old: Buffers, new: Buffers, targets: Array, dense: Array, rest: Array) -> None:
    """Add up each row at its `targets` in `dense`: the new columns, `BINS` for its `rest`, and those dropped."""
    (data, indices, indptr), (new_data, new_indices, new_indptr) = old, new
    width, n_stored = np.uint64(len(dense) - 2 * BINS), np.uint64(0)
    for row in range(len(rest)):
        for entry in range(indptr[row], indptr[row + 1]):
            dense[targets[indices[entry]]] += data[entry]
        for place in range(width):
            # A zero is written too, and then overwritten, which is faster than a branch.
            new_data[n_stored], new_indices[n_stored] = dense[place], place
            n_stored += np.uint64(dense[place] != 0)
        total = 0.0
        for place in range(width, width + np.uint64(BINS)):
            total += dense[place]
        for place in range(width + np.uint64(BINS)):
            dense[place] = 0
        new_indptr[row + 1], rest[row] = n_stored, total


@kernel(fastmath={"contract", "reassoc"})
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


@kernel()
def look_up(table: Array, indices: Array, found: Array) -> None:
    """As `take`, which would first copy the indices to 64 bits."""
    for entry in range(len(indices)):
        found[entry] = table[indices[entry]]
