"""Aligning a query with the reference: each sample is the reference's types, times a gain, plus an offset."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._arrays import Array, one_hot, softmax
from .._sparse import Rows, combined_rows, products
from .._tuned import TUNED
from ..classifiers import TrainedClassifier

_STEPS = 8, 3  # for the whole query, and then for its samples
_FEW_CELLS = 10  # the size below which a type, or a sample, says little about an offset
_COMMON_CONTRAST = 0.2  # the weight of the whole query in a sample's gain


@dataclass(frozen=True, eq=False)
class Alignment:
    """`averages` (samples by cells) takes each sample's weighted mean, whose types are mixed as in `shares`.

    `own` is how far each goes by that mean and not by the whole query's, which is the first row.
    """

    averages: sparse.csr_array
    shares: Array
    gains: Array
    own: Array

    def offsets(self, cells: Rows, type_means: Array) -> Array:
        """Samples by columns, in any space that holds both the sampled cells and the reference's types."""
        found = combined_rows(self.averages, cells) - self.gains[:, None] * (self.shares @ type_means)
        return (found[0] + self.own[:, None] * (found - found[0])).astype(np.float32)


class Aligner:
    """Labels the sampled cells, and fits offsets and gains to those labels, in turn."""

    def __init__(self, trained: TrainedClassifier, cells: Rows) -> None:
        means, logit = trained.profiles.means, trained.gene_logit
        weights, self._bias = (trained.inverse_temperature * part for part in (logit.weights, logit.bias))
        self._cells, self.on_types = products((cells, weights), (cells, means.T))
        self._types, self._gram = means @ weights, means @ means.T

    def __call__(
        self, samples: Array, n_samples: int, sharpen: Callable[[Array], Array], start: Array | None = None
    ) -> tuple[Alignment, Array]:
        """The alignment and the cells' logits under it. `sharpen` turns logits into those that label the cells."""
        # Samples with even codes are of the usual depth, and together make up the whole query.
        is_usual = (samples % 2 == 0) | np.all(samples % 2)
        groups = sparse.vstack([is_usual[None], one_hot(samples, n_samples).T[1:]], format="csr", dtype=np.float32)
        sizes = np.diff(groups.indptr)
        group_of_entry, own = np.repeat(np.arange(n_samples), sizes), sizes / (sizes + _FEW_CELLS)
        logits = self._cells + self._bias if start is None else start
        for _ in range(_STEPS[start is not None]):
            labels = softmax(sharpen(logits))
            # A type counts by the root of its size, so that no majority decides the offset alone.
            per_type = 1 / np.sqrt(groups @ labels + _FEW_CELLS)
            weights = np.einsum("ij,ij->i", labels[groups.indices], per_type[group_of_entry])
            weights /= np.bincount(group_of_entry, weights)[group_of_entry]
            averages = sparse.csr_array((weights.astype("f"), groups.indices, groups.indptr), shape=groups.shape)
            found = Alignment(averages, averages @ labels, self._gains(averages, labels, own), own)
            logits = (self._cells - found.offsets(self._cells, self._types)[samples]) / found.gains[samples, None]
            logits += self._bias
        return found, logits

    def _gains(self, averages: sparse.csr_array, labels: Array, own: Array) -> Array:
        """The slope of each sample's contrasts between types on the reference's."""
        shares = averages @ labels
        seen = averages @ np.sum(labels * self.on_types, axis=1) - np.sum((averages @ self.on_types) * shares, axis=1)
        due = averages @ np.sum(labels * (labels @ self._gram), axis=1) - np.sum((shares @ self._gram) * shares, axis=1)
        seen, due = (own * each + _COMMON_CONTRAST * each[0] + 1e-5 for each in (seen, due))
        return np.clip(seen / due, TUNED.least_gain, 1).astype(np.float32)
