"""Recognising the studies in a reference without batches, by the several ways in which it spells one type."""

import numpy as np
from scipy import sparse

from .._arrays import Array, group_means, one_hot, unit
from .._features import logged
from .._sparse import group_moments
from ._pool import Pool

_AGREEMENT = 0.25  # the cosine between two types' differences that shows a common cause; slips of the pen give about 0


def parted(pool: Pool, labels: Array, types: Array) -> Pool:
    """The pool with each such study taken apart. `labels` has each cell's label, and `types` each label's type."""
    studies, measured = pool.studies.copy(), list(pool.measured)
    for study, rows in enumerate(pool.rows):
        own, codes = np.unique(labels[rows], return_inverse=True)
        if np.count_nonzero(np.bincount(types[own]) > 1) < 2:
            continue
        block = pool.values[rows]
        block = logged(block, max(float(block.sum(axis=1).mean()), 1)) if sparse.issparse(block) else block
        parts = _parts(group_moments(block, codes, len(own))[0], types[own])[codes]
        studies[rows] = np.where(parts > 0, len(measured) + parts - 1, study)
        measured += [measured[study]] * parts.max()
    return Pool(pool.values, studies, np.array(measured))


def _parts(means: Array, types: Array) -> Array:
    """Each label's part, where the spellings of every type differ in the same directions, and else 0 for all."""
    counts = np.bincount(types)
    twins = np.flatnonzero(counts[types] > 1)
    effects = unit(means - group_means(means, one_hot(types, len(counts)))[types])
    # The type with the most spellings shows each part once, and the others must bear it out.
    is_anchor = types[twins] == counts.argmax()
    cosines = effects[twins] @ effects[twins[is_anchor]].T
    if np.median(cosines[~is_anchor].max(axis=1)) < _AGREEMENT:
        return np.zeros(len(types), np.intp)
    directions = group_means(effects[twins], one_hot(cosines.argmax(axis=1), cosines.shape[1]))
    return ((means - means[twins].mean(axis=0)) @ directions.T).argmax(axis=1)
