"""Doublets of two types: cells that show much more of another type's genes than the rest of their own type do."""

from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._sparse import ScaledRows, group_sums, per_entry, product, with_data

DOUBLET_SIGNS = "excess", "breadth"
_FEWEST_CELLS = 20
_MOST_TYPES = 25
_PARTNER_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class Doublets:
    """Built on the query's own types, so that no batch effect is involved.

    `place` gives each label's row in the tables, or -1 if the query has too few of it. `contrasts` (types by genes by
    partners) are log likelihood ratios of a mixed profile, scaled so that they estimate the partner's share. `usual`
    and `spread` describe that estimate in a type's own cells, and `breadths` how many genes those show.
    """

    place: Array
    contrasts: Array
    usual: Array
    spread: Array
    breadths: Array

    @classmethod
    def of(cls, directions: ScaledRows, top: Array, n_labels: int) -> "Doublets | None":
        """From sampled cells and their top labels. None for a query of one type."""
        sizes = np.bincount(top, minlength=n_labels)
        common = np.argsort(-sizes, kind="stable")[: min(np.sum(sizes >= _FEWEST_CELLS), _MOST_TYPES)]
        if len(common) < 2:
            return None
        place = np.full(n_labels, -1)
        place[common] = np.arange(len(common))
        values, (totals, factors) = directions.values, _totals(directions)
        profiles = group_sums(with_data(values, values.data * per_entry(values, factors)), top, n_labels)
        profiles = profiles[common] / sizes[common, None].astype(np.float32)
        profiles += profiles.mean(axis=0) / 50 + 1e-9
        ratios = np.log1p(_PARTNER_SHARE * (profiles / profiles[:, None] - 1))
        ratios /= np.einsum("abg,abg->ab", profiles - profiles[:, None], ratios)[..., None] + 1e-9
        contrasts = np.ascontiguousarray(ratios.transpose(0, 2, 1), np.float32)
        shares = product(values, contrasts, place[top].clip(0)) * factors[:, None]
        low, usual, high = np.stack(
            [np.quantile(shares[top == own], [0.16, 0.5, 0.7], axis=0) for own in common], axis=1
        )
        # Doublets lengthen the upper tail, so the spread is taken from below it.
        breadths = np.array([np.median(np.log(totals[top == own])) for own in common])
        return cls(place, contrasts, usual, (high - low) / 1.5 + 0.01, breadths)

    def signs(self, directions: ScaledRows, top: Array) -> Array:
        """Cells by `DOUBLET_SIGNS`."""
        types, (totals, factors) = self.place[top], _totals(directions)
        shares = product(directions.values, self.contrasts, types.clip(0)) * factors[:, None]
        excess = ((shares - self.usual[types]) / self.spread[types]).max(axis=1)
        broader = np.log(totals) - self.breadths[types]
        return np.column_stack([np.log(excess.clip(1, 30)), broader.clip(-0.3, 0.3)]) * (types >= 0)[:, None]


def _totals(directions: ScaledRows) -> tuple[Array, Array]:
    """Each cell's sum, and the factor that makes its stored values sum to 1."""
    totals = directions.factors * directions.values.sum(axis=1) + np.float32(1e-9)
    return totals, directions.factors / totals
