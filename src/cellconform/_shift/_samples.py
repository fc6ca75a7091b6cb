"""Which cells of a query are corrected and guarded as one sample."""

from dataclasses import dataclass

import numpy as np

from .._arrays import Array, group_means, one_hot, squares
from .._features import depth_tiers

_SORTED = 0.25  # of the whole query's contrast between types
_BY_CHANCE = 0.55  # of the whole query's slope of the cells' contrasts on their labels'


@dataclass(frozen=True, eq=False)
class Samples:
    """`table` has two codes for each batch: for its cells of about `usual_depth`, and for its shallow ones.

    Code 0 stands for the query as a whole. A batch that holds about one type gets it, since its own offset could not
    be told from that type.
    """

    table: Array
    usual_depth: float

    @classmethod
    def of(
        cls, labellings: list[Array], on_types: Array, type_means: Array, batches: Array, n_batches: int, depth: float
    ) -> "Samples":
        """From some tables of the sampled cells' probabilities, and the cells' products with the types' means.

        Errors make a batch look mixed, so all tables must agree. An unseen type gets several labels by chance, and is
        told from a mixture by its cells, which differ far less than their labels do.
        """
        stands_alone, membership = np.full(n_batches, n_batches > 1), one_hot(batches, n_batches)

        def means(table: Array) -> Array:
            return np.vstack([group_means(table, membership), table.mean(axis=0)])

        for labels in labellings:
            shares = means(labels)
            due = shares @ squares(type_means) - squares(shares @ type_means)
            slopes = (means(labels * on_types) - shares * means(on_types)).sum(axis=1) / (due + 1e-12)
            stands_alone &= (due[:-1] > _SORTED * due[-1]) & (slopes[:-1] > _BY_CHANCE * slopes[-1])
        return cls(2 * (stands_alone * stands_alone.cumsum())[:, None] + np.arange(2), depth)

    def __len__(self) -> int:
        return int(self.table.max()) + 1

    def __call__(self, batches: Array, depths: Array) -> Array:
        """Each cell's code."""
        return self.table[batches, np.minimum(depth_tiers(depths / self.usual_depth)[0], 1)]
