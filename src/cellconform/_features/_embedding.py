"""The embedding of scaled cells: principal components, without the reference's batch effects."""

from dataclasses import dataclass

import numpy as np

from .._arrays import Array, principal_axes
from .._random import stream
from .._sparse import Rows
from ._harmony import Atlas, BatchMapping, harmonise

_WIDEST_KEPT = 100  # features; a narrower table is its own embedding
_FEWEST_AXES = 30
_AXES_PER_GROUP = 10


@dataclass(frozen=True, eq=False)
class Embedding:
    """`axes` is genes by axes, and `groups` has each axis's feature group if the genes have groups."""

    axes: Array
    groups: Array | None
    atlas: Atlas | None

    def __call__(self, cells: Rows, batches: Array, mapping: BatchMapping | None = None) -> Array:
        """Embed cells, with a shifted query's `mapping` onto the atlas."""
        return self.of_scores(cells @ self.axes, batches, mapping)

    def of_scores(self, scores: Array, batches: Array, mapping: BatchMapping | None = None) -> Array:
        """The same, given ``cells @ axes``."""
        if self.atlas is None:
            return scores
        if mapping is None:
            mapping, batches = self.atlas.unshifted, np.zeros_like(batches)
        return mapping(scores, batches)

    @property
    def is_harmonised(self) -> bool:
        """Whether Harmony has moved the reference's cells."""
        return self.atlas is not None and bool(self.atlas.unshifted.shifts.any())


def fit_embedding(
    cells: Rows, batches: Array, n_labels: int, groups: Array | None, *, integrate: bool, seed: int
) -> tuple[Embedding, Array]:
    """The embedding, and the training cells in it."""
    axes, groups = _axes(cells, n_labels, groups, stream(seed, "axes"))
    embedded, atlas = harmonise(cells @ axes, batches, stream(seed, "harmony")) if integrate else (cells @ axes, None)
    return Embedding(axes, groups, atlas), embedded


def _axes(cells: Rows, n_labels: int, groups: Array | None, rng: np.random.Generator) -> tuple[Array, Array | None]:
    n_genes = cells.shape[1]
    if n_genes <= _WIDEST_KEPT:
        return np.eye(n_genes, dtype=np.float32), groups
    if groups is None:
        return principal_axes(cells, int(np.clip(n_labels, _FEWEST_AXES, _WIDEST_KEPT)), rng), None
    blocks, names = [], []
    for group in np.unique(groups):
        own = principal_axes(np.asarray(cells)[:, groups == group], _AXES_PER_GROUP, rng)
        blocks.append(np.zeros((n_genes, own.shape[1]), np.float32))
        blocks[-1][groups == group] = own
        names += [group] * own.shape[1]
    return np.hstack(blocks), np.array(names, dtype=object)
