"""Rows of a matrix, wherever it lives: in memory, in an HDF5 or zarr store, or behind dask."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import anndata as ad
import h5py
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._threads import in_threads
from ._blocks import Block, join, slice_rows, with_progress

CHUNK_ROWS = 4096
CHUNK_ENTRIES = 2**26  # bounds a chunk of a wide matrix, were it dense
BAND_VALUES = 2**24  # stored values of an on-disk CSC matrix that are transposed at once
ROWS_WORTH_A_READ = 10  # anndata reads this many sparse rows in a run as quickly as one by itself
NEARBY_ROWS = 512  # in a compressed store, reading through a gap this short beats a second read


class Matrix:
    """A matrix in memory, and the base of the other kinds."""

    in_memory = True

    def __init__(self, source: Any) -> None:
        self.source = source
        self.shape: tuple[int, int] = source.shape
        self.chunk_rows = int(np.clip(CHUNK_ENTRIES // self.shape[1], 1, CHUNK_ROWS))

    @property
    def chunks(self) -> list[tuple[int, int]]:
        """Start and stop of each chunk. They depend on the shape alone."""
        return list(pairwise([*range(0, self.shape[0], self.chunk_rows), self.shape[0]]))

    @property
    def is_dense(self) -> bool:
        """Whether rows come with their zeros, and are best taken a few at a time."""
        return not hasattr(self.source, "format")

    def read(self, start: int, stop: int) -> Block:
        """Consecutive rows, which may share memory with the source."""
        return slice_rows(self.source, start, stop)

    def take(self, rows: NDArray[np.intp]) -> Block:
        """A copy of these rows, which are given in ascending order."""
        return self.source[rows]

    def map(self, function: Callable[[Block, int], Any], title: str) -> Iterable[Any]:
        """The result of `function(block, start)` for each chunk, in order."""
        chunks = self.chunks
        results = in_threads(lambda chunk: function(self.read(*chunk), chunk[0]), chunks)
        return with_progress(results, len(chunks), title)

    def spread(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """Map in order, on the threads or workers that serve this matrix."""
        return in_threads(function, items)


class OnDisk(Matrix):
    """A dense or CSR matrix in an HDF5 or zarr store."""

    in_memory = False

    @property
    def reads_single_rows(self) -> bool:
        """Whether a row can be read without much of its neighbours."""
        stored = self.source.group["data"] if hasattr(self.source, "group") else self.source
        return isinstance(stored, h5py.Dataset) and stored.compression is None

    def read(self, start: int, stop: int) -> Block:
        return _intact(self.source[start:stop])

    def take(self, rows: NDArray[np.intp]) -> Block:
        breaks = np.diff(rows // self.chunk_rows) > 0
        if self.reads_single_rows and (self.is_dense or np.ptp(rows) >= ROWS_WORTH_A_READ * len(rows)):
            return join([_intact(self.source[run]) for run in np.split(rows, np.flatnonzero(breaks) + 1)], 0)
        runs = np.split(rows, np.flatnonzero(breaks | (np.diff(rows) > NEARBY_ROWS)) + 1)
        return join(list(in_threads(lambda run: self.read(int(run[0]), int(run[-1]) + 1)[run - run[0]], runs)), 0)


class OnDiskByColumn(OnDisk):
    """A CSC matrix in a store. Any row touches all of it, so it is transposed once, into a scratch file."""

    reads_single_rows = False

    def __init__(self, source: Any) -> None:
        super().__init__(source)
        folder = tempfile.mkdtemp(prefix="cellconform-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        scratch = h5py.File(Path(folder) / "rows.h5", "w")
        weakref.finalize(self, scratch.close)
        band_of_column = source.group["indptr"][:-1] // BAND_VALUES
        edges = [0, *(np.flatnonzero(np.diff(band_of_column)) + 1).tolist(), self.shape[1]]
        for start, stop in pairwise(edges):
            ad.io.write_elem(scratch, str(start), _intact(source[:, start:stop]).tocsr())
        self.bands = [ad.io.sparse_dataset(scratch[str(start)], should_cache_indptr=False) for start in edges[:-1]]

    def read(self, start: int, stop: int) -> Block:
        return join([band[start:stop] for band in self.bands], 1)


def _intact(block: Block) -> Block:
    """Compiled code trusts a sparse matrix's indices, so those from a file are checked first."""
    if sparse.issparse(block):
        try:
            block.check_format()
        except ValueError as error:
            raise ValueError(f"The matrix on disk is damaged: {error}.") from None
    return block
