"""Moving the columns of a sparse matrix: choosing genes, ordering them and joining repeats, in one pass."""

import numpy as np
from llvmlite import ir
from scipy import sparse

from .._arrays import Array
from ._csr import buffers, wrap_csr
from ._jit import FLOAT, INTEGER, Code, Value, run, zeros

_WORD = 64  # places that are searched for values at once
_BINS = 32  # for the columns that go nowhere; with one, each addition would wait for the one before
_DAMAGED = "A sparse matrix is damaged: it has values outside its columns."


def move_columns(block: sparse.csr_array, places: Array, width: int, *, overwrite: bool = False) -> sparse.csr_array:
    """The entries, in their order, with each column at its place below `width`, or dropped if that is -1."""
    old = buffers(block)
    data, indices, indptr = _room(0 if overwrite else block.nnz, block.shape[0])
    data, indices = old[:2] if overwrite else (data, indices)
    targets = np.append(places, width).astype(np.int32)  # the last is for indices outside the matrix
    run(_move, *old, data, indices, indptr, targets, block.shape[0], len(places))
    if indices[: indptr[-1]].max(initial=-1) == width:
        raise ValueError(_DAMAGED)
    return wrap_csr(data[: indptr[-1]], indices[: indptr[-1]], indptr, width)


def add_columns(block: sparse.csr_array, places: Array, width: int) -> tuple[sparse.csr_array, Array]:
    """The columns added up at their `places` below `width`, and each row's sum over those placed at `width`.

    The result has sorted indices and no stored zeros, so it does not depend on how the block was stored.
    """
    n_rows, n_words = block.shape[0], -(-width // _WORD)
    # Each row is added up in a dense one: the places, bins for the sum, bins for the dropped, and one for faults.
    dense = np.zeros(n_words * _WORD + 2 * _BINS + 1, np.float32)
    bins = n_words * _WORD + np.arange(len(places)) % _BINS + _BINS * (places != width)
    targets = np.append(np.where((places >= 0) & (places < width), places, bins), len(dense) - 1)
    targets = targets.astype(np.uint16 if len(dense) < 2**16 else np.int32)  # to stay in the nearest cache
    (data, indices, indptr), rest = _room(min(block.nnz, n_rows * width), n_rows), np.empty((n_rows, _BINS), np.float32)
    run(_add, *buffers(block), data, indices, indptr, rest, dense, targets, n_rows, len(places), n_words)
    if dense[-1]:
        raise ValueError(_DAMAGED)
    return wrap_csr(data[: indptr[-1]], indices[: indptr[-1]], indptr, width), rest @ np.ones(_BINS, np.float32)


def _room(n_entries: int, n_rows: int) -> tuple[Array, Array, Array]:
    return np.empty(n_entries, np.float32), np.empty(n_entries, np.int32), np.zeros(n_rows + 1, np.int64)


def _move(code: Code, *arguments: Value) -> None:
    data, indices, indptr, new_data, new_indices, new_indptr, targets, n_rows, n_columns = arguments

    def move_entry(entry: Value, n_stored: Value) -> list[Value]:
        # An entry that is dropped is written too, and then overwritten, which is faster than a branch.
        place = code.get(targets, code.at_most(code.get(indices, entry), n_columns))
        code.put(new_data, n_stored, code.get(data, entry))
        code.put(new_indices, n_stored, place)
        return [code.add(n_stored, code.zext(code.icmp_signed(">=", place, INTEGER(0)), INTEGER))]

    def move_row(row: Value) -> None:
        code.put(
            new_indptr, code.next(row), *code.count(*code.span(indptr, row), move_entry, code.get(new_indptr, row))
        )

    code.count(INTEGER(0), n_rows, move_row)


def _add(code: Code, *arguments: Value) -> None:
    data, indices, indptr, new_data, new_indices, new_indptr, rest, dense, targets, *sizes = arguments
    n_rows, n_columns, n_words = sizes

    def add_entry(entry: Value) -> None:
        place = code.get(targets, code.at_most(code.get(indices, entry), n_columns))
        code.put(dense, place, code.fadd(code.get(dense, place), code.get(data, entry)))

    def read_word(word: Value, n_stored: Value) -> list[Value]:
        first = code.mul(word, INTEGER(_WORD))

        def read_lowest(filled: Value, n_stored: Value) -> list[Value]:
            place = code.add(first, code.cttz(filled, ir.IntType(1)(1)))
            code.put(new_data, n_stored, code.get(dense, place))
            code.put(new_indices, n_stored, place)
            code.put(dense, place, FLOAT(0))
            return [code.and_(filled, code.sub(filled, INTEGER(1))), code.next(n_stored)]

        filled = code.bitcast(code.fcmp_unordered("!=", code.get(dense, first, _WORD), zeros(_WORD)), INTEGER)
        return code.loop(lambda left, _: code.icmp_signed("!=", left, INTEGER(0)), read_lowest, filled, n_stored)[1:]

    def add_row(row: Value) -> None:
        code.count(*code.span(indptr, row), add_entry)
        code.put(new_indptr, code.next(row), *code.count(INTEGER(0), n_words, read_word, code.get(new_indptr, row)))
        bins = code.mul(n_words, INTEGER(_WORD))
        code.put(rest, code.mul(row, INTEGER(_BINS)), code.get(dense, bins, _BINS))
        code.put(dense, bins, zeros(_BINS))

    code.count(INTEGER(0), n_rows, add_row)
