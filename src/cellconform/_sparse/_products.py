"""Products of a sparse matrix and dense tables, in float32. scipy's take several times as long."""

import numpy as np
from scipy import sparse

from .._arrays import Array
from ._csr import buffers
from ._jit import INTEGER, Code, Value, run, zeros

_LINE = 16  # floats in a line of the cache
_MOST_LANES = 64  # columns of a table whose sums stay in registers


def product(block: sparse.csr_array, tables: Array, which: Array | None = None) -> Array:
    """``block @ tables``, or each row times the table `which` it names. Rows that a table lacks count as zero."""
    tables, which = (tables[None], np.zeros(block.shape[0], np.int64)) if which is None else (tables, which)
    found = np.empty((block.shape[0], tables.shape[2]), np.float32)
    for columns, lanes in _bands(tables.shape[2]):
        band, sums = _aligned(len(tables), block.shape[1], lanes), np.empty((len(found), lanes), np.float32)
        width = columns.stop - columns.start
        band[:, : tables.shape[1], :width] = tables[:, :, columns]
        _multiply(block, which, band, sums, transposed=False)
        found[:, columns] = sums[:, :width]
    return found


def transposed_product(block: sparse.csr_array, table: Array) -> Array:
    """``block.T @ table``."""
    found = np.empty((block.shape[1], table.shape[1]), np.float32)
    for columns, lanes in _bands(table.shape[1]):
        band, sums = np.zeros((len(table), lanes), np.float32), _aligned(1, block.shape[1], lanes)
        width = columns.stop - columns.start
        band[:, :width] = table[:, columns]
        _multiply(block, np.zeros(len(table), np.int64), sums, band, transposed=True)
        found[:, columns] = sums[0, :, :width]
    return found


def group_sums(block: sparse.csr_array, groups: Array, n_groups: int) -> Array:
    """Groups by columns: the sum of each group's rows."""
    sums = np.zeros((n_groups, block.shape[1], 1), np.float32)
    _multiply(block, groups, sums, np.ones((len(groups), 1), np.float32), transposed=True)
    return sums[:, :, 0]


def _bands(n_columns: int) -> list[tuple[slice, int]]:
    """Some columns at a time, and the number of lanes that hold them."""
    bands = [slice(start, min(start + _MOST_LANES, n_columns)) for start in range(0, n_columns, _MOST_LANES)]
    return [(band, max(_LINE, 1 << (band.stop - band.start - 1).bit_length())) for band in bands]


def _aligned(*shape: int) -> Array:
    """Zeros that start on a line of the cache, which halves the time to read them."""
    size = shape[0] * shape[1] * shape[2]
    spare = np.zeros(size + _LINE, np.float32)
    return spare[-spare.ctypes.data // spare.itemsize % _LINE :][:size].reshape(shape)


def _multiply(block: sparse.csr_array, which: Array, by_column: Array, by_row: Array, *, transposed: bool) -> None:
    n_rows, n_columns = block.shape
    assert len(which) == len(by_row) == n_rows
    if not by_column.size or not n_rows:
        by_row[:] = 0
        return
    assert 0 <= which.min() <= which.max() < len(by_column)
    arguments = *buffers(block), which.astype(np.int64) * by_column[0].size, by_column, by_row, n_rows, n_columns - 1
    run(_write, *arguments, lanes=by_row.shape[1], transposed=transposed)


def _write(code: Code, *arguments: Value, lanes: int, transposed: bool) -> None:
    data, indices, indptr, table_starts, by_column, by_row, n_rows, last_column = arguments

    def multiply_row(row: Value) -> None:
        entries, own = code.span(indptr, row), code.mul(row, INTEGER(lanes))
        table = code.gep(by_column, [code.get(table_starts, row)])

        def place(entry: Value) -> Value:
            return code.mul(code.at_most(code.get(indices, entry), last_column), INTEGER(lanes))

        def add(total: Value, entry: Value, vector: Value) -> Value:
            return code.fadd(total, code.fmul(code.repeat(code.get(data, entry), lanes), vector))

        def gather(entry: Value, total: Value) -> list[Value]:
            return [add(total, entry, code.get(table, place(entry), lanes))]

        def scatter(entry: Value, vector: Value) -> list[Value]:
            code.put(table, at := place(entry), add(code.get(table, at, lanes), entry, vector))
            return [vector]

        def gather_two(entry: Value, *totals: Value) -> list[Value]:
            return [code.add(entry, INTEGER(2)), *gather(entry, totals[0]), *gather(code.next(entry), totals[1])]

        def has_two(entry: Value, *_: Value) -> Value:
            return code.icmp_signed("<", code.next(entry), entries[1])

        if transposed:
            code.count(*entries, scatter, code.get(by_row, own, lanes))
        else:  # in two sums, so that an addition need not wait for the one before
            last, *totals = code.loop(has_two, gather_two, entries[0], zeros(lanes), zeros(lanes))
            code.put(by_row, own, *code.count(last, entries[1], gather, code.fadd(*totals)))

    code.count(INTEGER(0), n_rows, multiply_row)
