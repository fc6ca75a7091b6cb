"""Tables with a row for each query cell, which may be too large for memory.

A table is an array or an HDF5 dataset. Code that serves both takes a bounded number of rows, in ascending order.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Table = Any
_ROWS_AT_ONCE = 8192
_WIDEST_SPAN = 4  # times the number of rows wanted, which bounds the memory too
_store: ContextVar[Any] = ContextVar("store", default=None)


@contextmanager
def tables_on_disk(path: Path) -> Iterator[None]:
    """Keep this thread's new tables in a scratch file. They can be read until the block ends."""
    import h5py

    with h5py.File(path, "w") as file:
        token = _store.set(file)
        try:
            yield
        finally:
            _store.reset(token)


def new_table(shape: tuple[int, ...], dtype: DTypeLike) -> Table:
    """Zeros. A single column always stays in memory."""
    if (file := _store.get()) is None or len(shape) == 1:
        return np.zeros(shape, dtype)
    return file.create_dataset(str(len(file)), shape, dtype)


def take_rows(table: Table, rows: Any) -> NDArray[Any]:
    """``table[rows]``."""
    return table[rows] if (span := _span(table, rows)) is None else table[span][rows - span.start]


def put_rows(table: Table, rows: Any, values: NDArray[Any]) -> None:
    """``table[rows] = values``. No other thread may write to the table meanwhile."""
    if (span := _span(table, rows)) is None:
        table[rows] = values
    else:
        block = table[span]
        block[rows - span.start] = values
        table[span] = block


def _span(table: Table, rows: Any) -> slice | None:
    """The stretch of a table on disk that holds the rows, if they fill much of it. HDF5 is slow to pick out rows."""
    if isinstance(table, np.ndarray) or isinstance(rows, slice) or rows.dtype == bool or not len(rows):
        return None
    start, stop = int(rows.min()), int(rows.max()) + 1
    return slice(start, stop) if stop - start <= _WIDEST_SPAN * len(rows) else None


def row_blocks(n_rows: int, step: int = _ROWS_AT_ONCE) -> list[slice]:
    """Consecutive slices that cover the rows. There is at least one."""
    return [slice(start, min(start + step, n_rows)) for start in range(0, max(n_rows, 1), step)]


def per_row(function: Callable[[NDArray[Any]], NDArray[Any]], table: Table) -> NDArray[Any]:
    """`function(table)`, for a function that treats each row by itself and whose result is small."""
    return np.concatenate([function(table[rows]) for rows in row_blocks(len(table))])


def top_columns(table: Table) -> NDArray[np.intp]:
    """Where each row is largest."""
    return per_row(lambda block: block.argmax(axis=1), table)
