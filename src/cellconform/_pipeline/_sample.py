"""The bounded sample of a query on which all that depends on it is fitted."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._arrays import Array
from .._features import depths_of, logged, on_genes, read_rows
from .._inputs import Values
from .._random import stream
from .._sparse import group_sums, per_entry, product
from .._threads import in_threads
from ..classifiers import TrainedClassifier

_SAMPLE_CELLS = 4000
_SCREENED_CELLS = 20_000  # a type of one cell in a thousand has 20 among these
_MOST_SCREENED = 400_000  # where nearly all are empty droplets
_ODD_SHARE = 0.03
_PRIOR_CELLS = 10
_FULL_WORTH = 0.1  # of the depth of a good cell
_ENTRIES_AT_ONCE = 2**19


@dataclass(frozen=True, eq=False)
class Screen:
    """Cells drawn evenly from the query's batches, on the shared genes. Those of low `priority` are sampled first."""

    values: Any
    batches: Array
    priority: Array
    luck: Array

    def __getitem__(self, rows: Array) -> "Screen":
        return Screen(self.values[rows], self.batches[rows], self.priority[rows], self.luck[rows])

    def on_genes(self, columns: Array) -> "Screen":
        """The same cells on fewer genes."""
        return replace(self, values=on_genes(self.values, columns))

    @cached_property
    def depths(self) -> Array:
        """Each cell's counts, or 1 for features."""
        return depths_of(self.values)

    def usual_depth(self, over_reference: float | None = None) -> float:
        """The median, or the reference's if that is less: a cell as deep as those is not poor beside deeper ones."""
        return float(np.median(self.depths)) / max(over_reference or 1, 1)

    def usable(self, reference_depth: float) -> Array:
        """The rows worth sampling, best first. Nearly empty cells get little chance, or droplets would be the query."""
        depths = self.depths
        good = np.quantile(depths, 0.75, weights=depths + 1e-9, method="inverted_cdf") if len(depths) else 0
        worth = depths / max(_FULL_WORTH * min(good, reference_depth), 1e-9)
        rows = np.flatnonzero(self.luck < worth**2)
        return rows[np.argsort(self.priority[rows], kind="stable")]

    def split(self, reference_depth: float) -> tuple["Screen", Array]:
        """The sample, and the other usable rows."""
        rows = self.usable(reference_depth)
        return self[np.sort(rows[:_SAMPLE_CELLS])], np.sort(rows[_SAMPLE_CELLS:])


def screen_query(
    values: Values, columns: Array, n_genes: int, batches: Array, reference_depth: float, seed: int
) -> Screen:
    """Read some of the query's cells, and more if few of those are usable."""
    rng = stream(seed, "query sample")
    order = rng.permutation(values.n_cells)
    if batches.any():  # each batch in turn gives its next cell
        order = order[np.argsort(batches[order], kind="stable")]
        order = order[
            np.argsort(np.arange(len(order)) - np.searchsorted(batches[order], batches[order]), kind="stable")
        ]

    def read(n_cells: int) -> Screen:
        priority = np.argsort(order[:n_cells])
        rows = order[priority]
        block = on_genes(read_rows(values, rows), columns, n_genes)
        return Screen(block, batches[rows], priority, rng.random(len(rows)))

    screen = read(_SCREENED_CELLS)
    n_usable = len(screen.usable(reference_depth))
    if 0 < n_usable < _SAMPLE_CELLS / 2 and values.n_cells > _SCREENED_CELLS:
        return read(min(_SCREENED_CELLS * _SAMPLE_CELLS // n_usable, _MOST_SCREENED))
    return screen


def oddest(screen: Screen, rows: Array, sample: Any, trained: TrainedClassifier) -> Array:
    """Of these rows, the few whose genes are most surprising for their type and depth, as a rare unseen type's are."""
    top = np.unique(trained.gene_logit(trained.space(sample)).argmax(axis=1), return_inverse=True)[1]
    sample = logged(sample, trained.space.total)
    sums = group_sums(sample, top, int(top.max()) + 1)
    sums += (sums.sum(axis=0) + 0.5) * (_PRIOR_CELLS / len(top))
    log_rates = np.log(sums / sums.sum(axis=1, keepdims=True), dtype=np.float32)
    by_gene = np.ascontiguousarray(log_rates.T)

    def surprise(part: Array) -> Array:
        cells = logged(screen.values[part], trained.space.total)
        starts = (product(cells, by_gene).argmax(axis=1) * cells.shape[1]).astype(np.int32)
        expected = log_rates.ravel().take(np.repeat(starts, np.diff(cells.indptr)) + cells.indices)
        expected += per_entry(cells, np.log(np.maximum(cells.sum(axis=1), 1e-9)) + 1)
        # The leading term of each gene's Poisson deviance, cubed so that a few strong genes outweigh many weak ones.
        deviance = np.log(np.maximum(cells.data, np.float32(1e-9)))
        deviance -= expected
        deviance *= cells.data
        np.clip(deviance, 0, 15, out=deviance)
        np.multiply(deviance, np.square(deviance, out=expected), out=cells.data)
        return np.log(cells.sum(axis=1) + 1)

    parts = np.array_split(rows, len(rows) * sample.nnz // (len(top) * _ENTRIES_AT_ONCE) + 1)
    scores = np.concatenate(list(in_threads(surprise, parts)))
    depths = np.log(screen.depths[rows])
    design = np.vander(depths - depths.mean(), 3)
    excess = scores - design @ np.linalg.lstsq(design, scores)[0]
    return np.sort(rows[np.argsort(-excess)[: int(_ODD_SHARE * len(rows))]])
