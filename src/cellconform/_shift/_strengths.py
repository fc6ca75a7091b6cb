"""How strongly each of the query's neighbourhoods shows its sample's offset."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._arrays import Array, squares
from .._sparse import Rows
from ..classifiers import TrainedClassifier


@dataclass(frozen=True, eq=False)
class Strengths:
    """A stimulus or a protocol changes some cells more than others, and one offset would overcorrect the rest.

    `excess` is the further share of the offset that each neighbourhood shows, and `slopes` (samples by labels) what
    taking off one whole offset does to the logits.
    """

    excess: Array
    slopes: Array

    @classmethod
    def of(
        cls,
        trained: TrainedClassifier,
        cells: Rows,
        labels: Array,
        offsets: Array,
        gains: Array,
        samples: Array,
        pooling: sparse.csr_array,
    ) -> "Strengths":
        """Least squares on what is left of corrected cells once the types of their soft `labels` are taken off.

        An offset lies mostly in genes that tell no types apart, so wrong labels hardly change the estimate.
        """
        along = (cells @ offsets.T)[np.arange(len(samples)), samples]
        due = np.einsum("ij,ij->i", labels, (offsets @ trained.profiles.means.T)[samples])
        excess = pooling @ (gains[samples] * (along - due)) / (pooling @ squares(offsets)[samples] + 1e-12)
        slopes = -trained.inverse_temperature * offsets @ trained.gene_logit.weights
        # From none of the offset to twice it. Beyond that, cells differ for another reason, as an unseen type does.
        return cls(excess.clip(-1, 1).astype(np.float32), slopes.astype(np.float32))

    def __call__(self, samples: Array, links: sparse.csr_array) -> Array:
        """What to add to the logits of cells with these links to the neighbourhoods."""
        return (links @ self.excess)[:, None] * self.slopes[samples]
