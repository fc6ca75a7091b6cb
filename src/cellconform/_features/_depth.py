"""Sequencing depth: measuring it, and thinning the reference to a shallower query's."""

import numpy as np
from scipy import sparse

from .._arrays import Array
from .._sparse import add_columns, per_entry, with_data

_MOST_MOLECULES = 1e8  # in a cell
_SHALLOW = 0.8  # of the reference's depth
_FALSE_ALARMS = 0.01
_OTHER_DEPTH = 4  # times that of another batch, which donors of one study seldom have
_CELLS_FOR_A_DEPTH = 20


def logged(counts: sparse.csr_array, total: float, depths: Array | None = None) -> sparse.csr_array:
    """The logarithms of one plus the counts, once each cell is scaled to the total from its sum, or its depth."""
    data = per_entry(counts, total / np.maximum(counts.sum(axis=1) if depths is None else depths, 1e-12))
    data *= counts.data
    data += 1  # numpy's log1p is six times slower than its log on most processors
    return with_data(counts, np.log(data, out=data))


def as_molecules(normalised: sparse.csr_array) -> sparse.csr_array:
    """Values of unknown depth as counts, taking each cell's smallest value to be one molecule."""
    filled = np.diff(normalised.indptr) > 0
    positive = np.where(normalised.data > 0, normalised.data, np.inf)
    smallest = np.ones(normalised.shape[0])
    smallest[filled] = np.minimum.reduceat(positive, normalised.indptr[:-1][filled])
    smallest = np.maximum(smallest, normalised.sum(axis=1) / _MOST_MOLECULES)  # fractional counts can be all but zero
    return with_data(normalised, normalised.data / per_entry(normalised, smallest))


def is_shallower(query: Array, reference: Array) -> bool:
    """Whether all or a part of the query is shallower, by an amount that matters and that chance does not explain."""
    if not len(query):
        return False
    # A one-sided Kolmogorov-Smirnov test.
    below = np.searchsorted(np.sort(_SHALLOW * reference), np.sort(query), side="right") / len(reference)
    excess = np.max(np.arange(1, len(query) + 1) / len(query) - below)
    return bool(excess > np.sqrt(-np.log(_FALSE_ALARMS) / 2 * (1 / len(query) + 1 / len(reference))))


def depth_classes(depths: Array, batches: Array) -> Array:
    """A class for each batch: 0 for the shallowest and those near it, and higher for those far deeper."""
    sizes = np.bincount(batches)
    groups = np.split(depths[np.argsort(batches, kind="stable")], sizes.cumsum()[:-1])
    judged = np.flatnonzero(sizes >= _CELLS_FOR_A_DEPTH)
    classes = np.zeros(len(sizes), np.intp)
    if len(judged) > 1:
        medians = np.maximum([np.median(groups[batch]) for batch in judged], 1)
        classes[judged] = np.log(medians / medians.min()) // np.log(_OTHER_DEPTH)
    return classes


def thinning_rates(n_cells: int, reference: Array, query: Array, rng: np.random.Generator) -> Array:
    """The share of molecules that each cell keeps: the ratio of the two depths at a random quantile.

    A cell's own quantile would leave the shallowest type the only one with very few counts, and so teach that these
    are a sign of it.
    """
    quantiles = rng.uniform(0.01, 0.99, n_cells)
    return np.minimum(np.quantile(query, quantiles) / np.maximum(np.quantile(reference, quantiles), 1e-9), 1)


def thin(counts: sparse.csr_array, rates: Array, rng: np.random.Generator) -> sparse.csr_array:
    """The same cells with each molecule kept at its cell's rate."""
    # Sorted, so that the draws do not depend on the order of the genes. Adding up sorts faster than scipy does, and
    # the floor lets a stored zero keep its place, and its draw.
    width = counts.shape[1]
    counts = add_columns(with_data(counts, np.maximum(counts.data, 1e-30)), np.arange(width), width)[0]
    molecules = np.floor(counts.data + rng.random(counts.nnz, dtype=np.float32).astype(np.float64)).astype(np.int64)
    return with_data(counts, rng.binomial(molecules, per_entry(counts, rates)))


def depths_of(values: sparse.csr_array | Array) -> Array:
    """Each cell's counts, or 1 for features."""
    return values.sum(axis=1) if isinstance(values, sparse.csr_array) else np.ones(len(values))
