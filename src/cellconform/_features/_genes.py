"""Choosing genes: the markers of labelled cells, and the variable genes of unlabelled ones."""

import numpy as np
from scipy import sparse

from .._arrays import Array
from .._sparse import group_sums

_FEW_CELLS = 20  # a type with fewer cells gets fewer markers, as they are mostly chance
_TREND_BINS = 40


def markers(contrast: Array, sizes: Array, usable: Array, n_genes: int) -> Array:
    """The genes that vary most between types: each type in turn names its next highest."""
    candidates = np.flatnonzero(usable)
    if len(candidates) <= n_genes:
        return candidates
    turn = np.full(len(candidates), np.inf)
    for label in np.flatnonzero(sizes):
        best = _lowest(-contrast[label, candidates], n_genes)
        turn[best] = np.minimum(turn[best], np.arange(n_genes) * max(1, _FEW_CELLS / sizes[label]))
    return np.sort(candidates[_lowest(turn, n_genes)])


def _lowest(values: Array, k: int) -> Array:
    """The first `k` of a stable sort, without sorting the others."""
    best = np.flatnonzero(values <= np.partition(values, k - 1)[k - 1])
    return best[np.argsort(values[best], kind="stable")[:k]]


def variable_genes(logged: sparse.csr_array, n_genes: int) -> Array:
    """The genes whose variance most exceeds that of other genes with the same mean."""
    as_one = np.zeros(logged.shape[0], np.intp)
    mean, power = (group_sums(logged, as_one, 1, power=each)[0] / len(as_one) for each in (1, 2))
    seen = np.flatnonzero(mean)
    if len(seen) <= n_genes:
        return seen
    mean, variance = mean[seen], (power - mean**2)[seen]
    bins = np.array_split(np.argsort(mean, kind="stable"), _TREND_BINS)
    levels, dispersions = ([np.median(values[genes]) for genes in bins] for values in (np.log(mean), variance / mean))
    trend = mean * np.maximum(np.interp(np.log(mean), levels, dispersions), 1e-9)
    return np.sort(seen[np.argsort((trend - variance) / np.sqrt(trend + trend.mean() / 20), kind="stable")[:n_genes]])
