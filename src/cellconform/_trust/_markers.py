"""Whether a neighbourhood shows the marker genes of its predicted type."""

from typing import NamedTuple

import numpy as np

from .._arrays import Array

_MARKERS = 20
_LEAST_CONTRAST = 0.25  # of a marker's level, above that in other types


class Markers(NamedTuple):
    """The `genes` that mark each neighbourhood's predicted type, and their levels in that type and in most others."""

    genes: Array
    weights: Array
    due: Array
    background: Array

    @classmethod
    def of(cls, expected: Array, types: Array, faint: float) -> "Markers":
        background = np.quantile(types, 0.25, axis=0)
        strength = np.maximum(expected - background, 0) ** 2 / (expected + background + faint)
        n_markers = int(np.clip(types.shape[1] // 3, 1, _MARKERS))
        genes = np.argpartition(-strength, n_markers - 1, axis=1)[:, :n_markers]
        weights, due = (np.take_along_axis(table, genes, 1) for table in (strength, expected))
        return cls(genes, weights + 1e-12, due, background[genes])

    def outshone(self, means: Array, peers: Array) -> Array:
        """How far they fall short of the peers that show them most."""
        brightest = (means.T[self.genes] * peers[:, None]).max(axis=2)
        shortfall = 1 - np.take_along_axis(means, self.genes, 1) / (brightest + 1e-6)
        # Where other types show the markers too, a cell of none of them still falls short by only so much.
        most = 1 - self.background / (self.due + 1e-6)
        shortfall, most = (np.average(each, axis=1, weights=self.weights) for each in (shortfall, most))
        return np.minimum(shortfall / np.maximum(most, _LEAST_CONTRAST), 1)

    def lost(self, means: Array, faint: float) -> Array:
        """How far they fall short of the reference."""
        ratios = (self.due + faint / 3) / (np.take_along_axis(means, self.genes, 1) + faint / 3)
        return np.average(np.log(ratios), axis=1, weights=self.weights)
