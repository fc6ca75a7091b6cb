"""The one place where scores become p-values."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ._types import Floats

_TINY = 1e-9  # smaller values keep fewer digits


class Curve(NamedTuple):
    """A p-value as a falling step function of the score.

    ``values[i]`` applies to the scores above ``knots[i - 1]``, up to and including ``knots[i]``.
    """

    knots: Floats
    values: Floats

    @classmethod
    def of_tail(cls, scores: Floats, mass: Floats, *, total: float, own: float = 0) -> "Curve":
        """``(own + the mass on scores at least as high) / (own + total)``, and 1 if there is nothing to divide by."""
        carries = mass > 0
        knots, place = np.unique(scores[carries], return_inverse=True)
        tail = np.append(np.bincount(place, mass[carries], len(knots))[::-1].cumsum()[::-1], 0)
        # A ratio of whole numbers equals alpha just when the ranks say so. Rounding keeps that true of weights
        # that should add up to whole numbers.
        above, everything = np.round(own + tail, 9), np.round(own + total, 9)
        return cls(knots, np.minimum(above / everything, 1) if everything else np.ones(len(tail)))

    def __call__(self, scores: Floats) -> Floats:
        # Most labels are far from any cell's set, and need no search.
        flat, pvalues = scores.ravel(), np.full(scores.size, self.values[-1])
        within = np.flatnonzero(flat <= self.knots[-1:].max(initial=-np.inf))
        pvalues[within] = self.values[self.knots.searchsorted(flat[within])]
        return pvalues.reshape(scores.shape)

    @property
    def last_fall(self) -> float:
        """All finite scores above this one have the same p-value."""
        return float(self.knots.max(where=self.knots < np.inf, initial=-np.inf))

    def maximum(self, other: "Curve") -> "Curve":
        """The curve of the larger p-value."""
        knots = np.union1d(self.knots, other.knots)
        values = np.append(np.maximum(self(knots), other(knots)), max(self.values[-1], other.values[-1]))
        return _without_flat_steps(knots, values)

    def rounded_up(self) -> "Curve":
        """To three digits. It has far fewer steps, and gives the same sets for any alpha of three digits."""
        units = 10 ** (2 - np.floor(np.log10(np.maximum(self.values, _TINY))))
        digits = np.rint(self.values * units)
        return _without_flat_steps(self.knots, (digits + (digits / units < self.values)) / units)

    def threshold(self, alpha: float) -> float:
        """The largest score whose p-value exceeds `alpha`."""
        n_above = bisect_left(self.values, True, key=lambda value: value <= alpha)
        return -np.inf if not n_above else np.inf if n_above > len(self.knots) else float(self.knots[n_above - 1])


def _without_flat_steps(knots: Floats, values: Floats) -> Curve:
    falls = values[:-1] != values[1:]
    return Curve(knots[falls], values[np.append(falls, True)])


class Higher(NamedTuple):
    """As `Curve.maximum`, but without merging the knots, so that many labels can share one long curve."""

    shared: Curve
    own: Curve

    def __call__(self, scores: Floats) -> Floats:
        return np.maximum(self.shared(scores), self.own(scores))

    @property
    def last_fall(self) -> float:
        """All finite scores above this one have the same p-value."""
        return max(curve.last_fall for curve in self)

    def threshold(self, alpha: float) -> float:
        """The largest score whose p-value exceeds `alpha`."""
        return max(curve.threshold(alpha) for curve in self)


# One curve that serves all labels, or one for each label.
Curves = Sequence[Curve | Higher]
ALWAYS = Curve(np.empty(0), np.ones(1))


def look_up(curves: Curves, scores: Floats) -> Floats:
    """The p-values of a cells by labels array of scores."""
    if len(curves) == 1:
        return curves[0](scores)
    return np.column_stack([curve(column) for curve, column in zip(curves, scores.T, strict=True)])
