"""Dask arrays: the same chunks and the same function as in memory, on whichever scheduler is active."""

import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import batched
from typing import Any

import dask
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm
from tqdm.dask import TqdmCallback

from ._blocks import Block, by_rows, join, progress_options, slice_rows, with_progress
from ._storage import Matrix

_ITEMS_AT_ONCE = 16


class DaskMatrix(Matrix):
    """A dask array of dense, CSR or CSC blocks of any size."""

    in_memory = False
    is_dense = False  # whatever its blocks are, since each take computes whole ones

    def __init__(self, source: Any) -> None:
        super().__init__(source)
        self.edges = np.cumsum([0, *source.chunks[0]])
        # A band is one row of dask's blocks, at full width.
        self.bands = [dask.delayed(_band)(*blocks) for blocks in source.to_delayed()]

    def take(self, rows: NDArray[np.intp]) -> Block:
        """A copy of these rows, computing only the blocks that hold one."""
        parts = np.split(rows, np.searchsorted(rows, self.edges[1:-1]))
        wanted = zip(self.bands, parts, self.edges[:-1], strict=True)
        return join(dask.compute(*[band[part - first] for band, part, first in wanted if len(part)]), 0)

    def map(self, function: Callable[[Block, int], Any], title: str) -> Iterable[Any]:
        """The result of `function(block, start)` for each chunk, in order."""
        shipped = dask.delayed(_Shipped(function), traverse=False)  # one copy of the model in the graph
        tasks = [dask.delayed(_run)(shipped, start, *self._pieces(start, stop)) for start, stop in self.chunks]
        if client := _active_client():
            return with_progress((future.result() for future in client.compute(tasks)), len(tasks), title)
        with TqdmCallback(tqdm_class=tqdm, **progress_options(title)):
            return dask.compute(*tasks)

    def spread(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """Map in order on dask's scheduler, a few items at a time so that they need not all be in memory."""
        for some in batched(items, _ITEMS_AT_ONCE, strict=False):
            shipped, *parcels = (dask.delayed(_Shipped(each), traverse=False) for each in (function, *some))
            # Items travel in the graph, since scattered ones would be lost with a worker.
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
                results = dask.compute(*(dask.delayed(_apply)(shipped, parcel) for parcel in parcels))
            yield from results

    def _pieces(self, start: int, stop: int) -> list[Any]:
        overlapping = np.flatnonzero((self.edges[:-1] < stop) & (self.edges[1:] > start))
        return [
            dask.delayed(slice_rows)(self.bands[i], max(start - self.edges[i], 0), stop - self.edges[i])
            for i in overlapping
        ]


class _Shipped:
    """Hides a function or a tuple from dask, which would otherwise take it for a task."""

    def __init__(self, content: Any) -> None:
        self.content = content


def _band(*blocks: Any) -> Block:
    return join([by_rows(block) for block in blocks], 1)


def _run(shipped: _Shipped, start: int, *pieces: Block) -> Any:
    return shipped.content(join(pieces, 0), start)


def _apply(shipped: _Shipped, parcel: _Shipped) -> Any:
    return shipped.content(parcel.content)


def _active_client() -> Any:
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].get_client()
    except ValueError:
        return None
