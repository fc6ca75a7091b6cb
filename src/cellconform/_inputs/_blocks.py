"""Blocks of rows in memory, either dense or CSR, and the progress bar of work on them."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from .._sparse import intact, view_rows, wrap_csr

Block = Any  # an ndarray or a scipy CSR matrix


def as_csr(block: Block) -> sparse.csr_array:
    """The block as float32 CSR with int32 indices, sharing whatever buffers are like that already."""
    if sparse.issparse(block):
        data, indices, indptr = block.data, block.indices, block.indptr
    else:
        flat, starts = block.ravel(), np.arange(len(block) + 1) * block.shape[1]
        stored = np.flatnonzero(flat != 0)
        data, indptr = flat.take(stored), stored.searchsorted(starts)
        indices = stored - np.repeat(starts[:-1], np.diff(indptr))
    return intact(wrap_csr(data.astype(np.float32, copy=False), indices, indptr, block.shape[1]))


def by_rows(matrix: Any) -> Block:
    """An in-memory matrix in a form whose rows are cheap to slice."""
    return matrix.tocsr() if sparse.issparse(matrix) else np.asarray(matrix)


def slice_rows(block: Block, start: int, stop: int) -> Block:
    """Consecutive rows, without a copy."""
    return view_rows(block, slice(start, stop)) if sparse.issparse(block) else block[start:stop]


def join(blocks: Sequence[Block], axis: int) -> Block:
    """Blocks one below (axis 0) or beside (axis 1) the other."""
    if len(blocks) == 1:
        return blocks[0]
    if sparse.issparse(blocks[0]):
        return (sparse.hstack if axis else sparse.vstack)(blocks, format="csr")
    return np.concatenate(blocks, axis=axis)


def progress_options(title: str) -> dict[str, Any]:
    """Options for a tqdm bar that appears only on long work, and only where somebody watches."""
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    return {"desc": title, "unit": "chunk", "delay": 2, "leave": False, "disable": not watched}


def with_progress(results: Iterable[Any], total: int | None, title: str) -> Iterable[Any]:
    """The same results, behind a progress bar."""
    if (options := progress_options(title))["disable"] or total == 1:
        return results
    from tqdm import tqdm

    return tqdm(results, total=total, **options)
