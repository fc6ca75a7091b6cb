"""The yardstick for a neighbourhood: the others of its own samples, as far as they match the reference.

A batch effect makes every cell differ from the reference. The peers that match it best need not be most of them.
"""

from typing import NamedTuple

import numpy as np

from .._arrays import Array

_LEAST_OVERLAP = 0.25  # of what two neighbourhoods would share of their samples if all were mixed
_LEAST_SPREAD = 0.1


class Peers(NamedTuple):
    """Neighbourhoods by neighbourhoods: each one's peers as `members`, and their `weights`, which sum to 1."""

    members: Array
    weights: Array

    @classmethod
    def of(cls, samples: Array, sizes: Array, mutual: Array, misfit: Array) -> "Peers":
        """`samples` has each one's share from each sample. A peer weighs by its mutual matches, over its log misfit."""
        members = samples @ (samples / np.maximum(sizes @ samples / sizes.sum(), 1e-9)).T > _LEAST_OVERLAP
        members |= (samples[:, :1] > 0.5) & (samples[:, ::2].sum(axis=1) > 0.5)  # the query as a whole
        np.fill_diagonal(members, True)
        weights = members * (mutual * np.exp(-misfit))
        return cls(members, weights / weights.sum(axis=1, keepdims=True))

    def beyond(self, sign: Array) -> Array:
        """The sign less the peers' mean."""
        return sign - self.weights @ sign

    def beyond_best(self, sign: Array) -> Array:
        """The sign less that of the lowest tenth of the peers."""
        ranked = np.sort(np.where(self.members, sign, np.inf), axis=1)
        return sign - ranked[np.arange(len(sign)), (self.members.sum(axis=1) - 1) // 10]

    def standing_out(self, sign: Array) -> Array:
        """The excess in the peers' own spreads, so that little is needed where a batch has moved all types alike."""
        spread = np.sqrt(np.maximum(self.weights @ sign**2 - (self.weights @ sign) ** 2, 0))
        return np.arcsinh(np.maximum(self.beyond(sign), 0) / (spread + _LEAST_SPREAD) / 2)
