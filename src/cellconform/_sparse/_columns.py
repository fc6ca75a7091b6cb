"""Moving the columns of a sparse matrix: choosing genes, ordering them and joining repeats, in one pass."""

import numpy as np
from llvmlite import ir
from scipy import sparse

from .._arrays import Array
from ._csr import buffers, wrap_csr
from ._jit import FLOAT, INTEGER, Code, Value, run, zeros

_WORD = 64  # places that are searched for values at once


def move_columns(
    block: sparse.csr_array, places: Array, width: int, *, tidy: bool = True
) -> tuple[sparse.csr_array, Array]:
    """The columns moved to their `places` below `width`, and each row's sum over the places from 0 to `width`.

    A `tidy` result has repeats added up, sorted indices and no stored zeros, whichever way the block was stored.
    """
    n_rows, n_words = block.shape[0], width // _WORD + 1
    room = min(block.nnz, n_rows * (width + 1)) if tidy else block.nnz
    data, indices, indptr = np.empty(room, np.float32), np.empty(room, np.int32), np.zeros(n_rows + 1, np.int64)
    scratch = np.empty(np.diff(block.indptr).max(initial=0), np.int64), np.zeros(n_words * _WORD, np.float32)
    # A last column stands for all indices outside the matrix, and is kept at `width` to give them away.
    is_kept, in_sum = (np.append((places >= 0) & (places < stop), True) for stop in (width, width + 1))
    tables, sums = (np.append(places, width).astype(np.int32), is_kept, in_sum), np.empty(n_rows, np.float32)
    run(_move, *buffers(block), data, indices, indptr, sums, *tables, *scratch, n_rows, len(places), n_words, tidy=tidy)
    if indices[: indptr[-1]].max(initial=-1) == width:
        raise ValueError("A sparse matrix is damaged: it has values outside its columns.")
    return wrap_csr(data[: indptr[-1]], indices[: indptr[-1]], indptr, width), sums


def _move(code: Code, *arguments: Value, tidy: bool) -> None:
    """For each row: list the entries that are kept, and copy them, or add them up in a dense row and read that off."""
    data, indices, indptr, new_data, new_indices, new_indptr, sums, places, is_kept, in_sum, *others = arguments
    kept, dense, n_rows, n_columns, n_words = others

    def column(entry: Value) -> Value:
        return code.at_most(code.get(indices, entry), n_columns)

    def list_entry(entry: Value, n_kept: Value, total: Value) -> tuple[Value, Value]:
        own = column(entry)
        counted = code.fmul(code.get(data, entry), code.sitofp(code.get(in_sum, own), FLOAT))
        code.put(kept, n_kept, entry)  # and overwritten unless it is kept, which is faster than a branch
        return code.add(n_kept, code.get(is_kept, own)), code.fadd(total, counted)

    def store(n_stored: Value, place: Value, value: Value) -> Value:
        code.put(new_data, n_stored, value)
        code.put(new_indices, n_stored, place)
        return code.next(n_stored)

    def listed(number: Value) -> tuple[Value, Value]:
        entry = code.get(kept, number)
        return code.get(places, column(entry)), code.get(data, entry)

    def add_entry(number: Value) -> None:
        place, value = listed(number)
        code.put(dense, place, code.fadd(code.get(dense, place), value))

    def read_word(word: Value, n_stored: Value) -> list[Value]:
        first = code.mul(word, INTEGER(_WORD))

        def read_lowest(filled: Value, n_stored: Value) -> tuple[Value, Value]:
            place = code.add(first, code.cttz(filled, ir.IntType(1)(1)))
            n_stored = store(n_stored, place, code.get(dense, place))
            code.put(dense, place, FLOAT(0))
            return code.and_(filled, code.sub(filled, INTEGER(1))), n_stored

        filled = code.bitcast(code.fcmp_unordered("!=", code.get(dense, first, _WORD), zeros(_WORD)), INTEGER)
        return code.loop(lambda left, _: code.icmp_unsigned("!=", left, INTEGER(0)), read_lowest, filled, n_stored)[1:]

    def move_row(row: Value) -> None:
        entries = code.get(indptr, row), code.get(indptr, code.next(row))
        n_kept, total = code.count(*entries, list_entry, INTEGER(0), FLOAT(0))
        code.put(sums, row, total)
        if tidy:
            code.count(INTEGER(0), n_kept, add_entry)
        stop, step = (n_words, read_word) if tidy else (n_kept, lambda number, at: [store(at, *listed(number))])
        code.put(new_indptr, code.next(row), *code.count(INTEGER(0), stop, step, code.get(new_indptr, row)))

    code.count(INTEGER(0), n_rows, move_row)
