"""The query's own structure: small neighbourhoods of sampled cells, to which every cell is linked."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._arrays import Array, one_hot, principal_axes, softmax, unit
from .._nearest import nearest
from .._sparse import Rows
from .._tuned import TUNED

_FEWEST_NEIGHBOURHOODS, _MOST_NEIGHBOURHOODS = 12, 250
_ODD_COPIES = 3  # so that a rare type gets an axis
_LINKS = 4
_LEAST_DISTANCE = 0.02
_LLOYD_STEPS = 3


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    """`centres` are unit vectors along the query's principal `axes`, from `origin`."""

    axes: Array
    origin: Array
    centres: Array

    @classmethod
    def of(cls, directions: Rows, batches: Array, is_odd: Array, rng: np.random.Generator) -> "Neighbourhoods":
        """Spherical k-means, started from cells far apart so that a rare type gets a centre of its own.

        Each batch starts its share of them. One that lies far off looks tight, and its types would share a single one.
        """
        axes = principal_axes(directions, int(TUNED.own_axes), rng, 1 + _ODD_COPIES * is_odd)
        scores = directions @ axes
        origin = scores.mean(axis=0)
        cells = unit(scores - origin)
        n_centres = int(
            np.clip(
                len(cells) // TUNED.neighbourhood_cells, min(len(cells), _FEWEST_NEIGHBOURHOODS), _MOST_NEIGHBOURHOODS
            )
        )
        centres, gaps = np.empty((n_centres, cells.shape[1]), np.float32), np.full(len(cells), 2.0)
        turns = np.sort(batches)[np.arange(n_centres) * len(cells) // n_centres]
        for centre, batch, draw in zip(centres, turns, rng.random(n_centres), strict=True):
            chances = np.cumsum(gaps**2 * (batches == batch))
            centre[:] = cells[chances.searchsorted(draw * chances[-1])]
            gaps = np.minimum(gaps, np.maximum(1 - cells @ centre, 1e-6))
        for _ in range(_LLOYD_STEPS):
            centres = unit(one_hot((cells @ centres.T).argmax(axis=1), n_centres).T @ cells)
        return cls(axes, origin, centres[np.unique((cells @ centres.T).argmax(axis=1))])

    def scores(self, directions: Rows) -> Array:
        """The cells along the axes."""
        return directions @ self.axes - self.origin

    def links(self, scores: Array) -> sparse.csr_array:
        """Cells by neighbourhoods: weights that sum to 1 on the nearest few, the nearest stored first."""
        found, cosines = nearest(unit(scores), self.centres, _LINKS)
        # Measured by the distance to the nearest, so that a walk crosses a diffuse cluster as fast as a tight one.
        closeness = cosines / (np.float32(1 + _LEAST_DISTANCE) - cosines[:, :1])
        weights, starts = softmax(np.float32(TUNED.link_sharpness) * closeness), np.arange(len(scores) + 1)
        shape = len(scores), len(self.centres)
        return sparse.csr_array((weights.ravel(), found.ravel(), starts * found.shape[1]), shape=shape)
