"""How far a query lies from every mixture of the reference's types. No classifier is involved."""

import numpy as np
from scipy.optimize import nnls
from scipy.special import chdtri

from .._arrays import Array, column_means, lengths
from .._features import TypeProfiles
from .._sparse import Rows

_FALSE_ALARMS = 1e-3
_USUAL_SCATTER = 0.2
_SCATTER_CELLS = 400
_FEWEST_TESTED = 50
_NEGLIGIBLE = 0.03  # of the spread within a type


def _nearest_mixture(profiles: TypeProfiles, profile: Array) -> Array:
    """The proportions whose mixture of types is closest to a mean profile."""
    present = np.flatnonzero(profiles.sizes)
    heavy = 100 * max(float(lengths(profiles.means).max()), 1e-6)  # the weight of an extra row that makes them sum to 1
    design = np.vstack([profiles.means[present].T, np.full(len(present), heavy)])
    shares = np.zeros(len(profiles.sizes))
    shares[present] = nnls(design, np.append(profile, heavy), maxiter=50 * len(present))[0]
    return shares / shares.sum()


def shift_distances(profiles: TypeProfiles, cells: Rows, batches: Array, n_batches: int) -> Array:
    """Each batch's `shift_distance`. One that is too small to test, or the only one, has the whole query's."""
    distances = np.full(n_batches, shift_distance(profiles, cells) if len(cells) else 0.0)
    if n_batches > 1:
        for batch in np.flatnonzero(np.bincount(batches) >= _FEWEST_TESTED):
            distances[batch] = shift_distance(profiles, cells[batches == batch], _FALSE_ALARMS / n_batches)
    return distances


def shift_distance(profiles: TypeProfiles, cells: Rows, false_alarms: float = _FALSE_ALARMS) -> float:
    """How far the cells lie from the nearest mixture of types, in spreads of a type, or 0 if chance explains it.

    Other proportions alone are no shift by this measure.
    """
    mean = column_means(cells)
    shares = _nearest_mixture(profiles, mean)
    residual, spreads = mean - shares @ profiles.means, profiles.spreads
    within = shares @ spreads
    chance = within / len(cells) + shares**2 @ (spreads / np.maximum(profiles.sizes, 1))
    squared = float(np.sum(residual**2))
    distance = float(np.sqrt(max(squared - chance, 0) / within))
    # A chi-squared test. Halved degrees of freedom, and more room for few cells, allow for heavy tails.
    degrees = profiles.degrees_of_freedom / 2
    margin = chdtri(degrees, false_alarms) / degrees + 1.5 / len(cells)
    is_real = squared > margin * chance and distance > _NEGLIGIBLE
    return float(np.hypot(distance * is_real, _scatter(profiles, cells, residual)))


def _scatter(profiles: TypeProfiles, cells: Rows, offset: Array) -> float:
    """How much further the usual cell lies from every type than a type's own cells do, or 0.

    It shows what the mean cannot, as when two objects were each centred, or each given a PCA of their own.
    """
    cells, present = np.asarray(cells[:: len(cells) // _SCATTER_CELLS + 1]) - offset, profiles.sizes > 0
    means, spreads = profiles.means[present], profiles.spreads[present] * (1 + 1 / profiles.sizes[present])
    squares = lengths(cells)[:, None] ** 2 - 2 * cells @ means.T + lengths(means) ** 2
    excess = float(np.median((squares / spreads).min(axis=1))) - 1
    return float(np.sqrt(excess)) if excess > _USUAL_SCATTER + 2 / np.sqrt(len(cells)) else 0.0
