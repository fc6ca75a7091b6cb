"""Each type's mean profile and variance."""

from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._sparse import Rows, group_moments

_COVARIANCE_CELLS = 400


@dataclass(frozen=True, eq=False)
class TypeProfiles:
    """The training cells' number, mean and variance for each type, and the type's share of the reference.

    `degrees_of_freedom` is the effective number of independent genes within a type.
    """

    sizes: Array
    means: Array
    variances: Array
    shares: Array
    degrees_of_freedom: float

    @classmethod
    def of(cls, cells: Rows, labels: Array, sample_weights: Array, n_labels: int) -> "TypeProfiles":
        """Summarise training cells."""
        (means, variances), sizes = group_moments(cells, labels, n_labels), np.bincount(labels, minlength=n_labels)
        squares = variances * sizes[:, None]
        pooled = squares.sum(axis=0) / max(len(labels) - int(np.count_nonzero(sizes)), 1)
        # Shrinking to the pooled variance, with the weight of one cell, gives a type of one cell a spread too.
        variances = (squares + pooled) / np.maximum(sizes, 1)[:, None]
        shares = np.bincount(labels, sample_weights, n_labels) / sample_weights.sum()
        some = slice(None, None, len(cells) // _COVARIANCE_CELLS + 1)
        residuals = np.asarray(cells[some]) - means[labels[some]]
        return cls(sizes, means, variances.astype(np.float32), shares, _degrees_of_freedom(residuals))

    @property
    def spreads(self) -> Array:
        """Each type's mean squared distance from its profile, never quite 0."""
        return self.variances.sum(axis=1) + 1e-12


def _degrees_of_freedom(residuals: Array) -> float:
    """Satterthwaite's degrees of freedom: the covariance's squared trace over the trace of its square."""
    products = (residuals @ residuals.T).astype(np.float64)
    own = np.diag(products)
    between = (np.sum(products**2) - np.sum(own**2)) / max(len(own) * (len(own) - 1), 1)
    return float(np.clip(own.mean() ** 2 / max(between, 1e-30), 1, residuals.shape[1]))
