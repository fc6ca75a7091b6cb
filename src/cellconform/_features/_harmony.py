"""Harmony on the reference, and the mapping of other cells onto it. The reference never moves."""

import logging
import threading
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np
import pandas as pd

from .._arrays import Array, group_means, one_hot, softmax, unit

_WIDTH = 0.1  # Harmony's sigma
_CELLS_PER_CLUSTER = 30
_MOST_CLUSTERS = 50
_CLUSTER_STEPS = 5
_FEWEST_CELLS = 100  # Harmony cannot tell a batch from a type in fewer
_FEWEST_IN_BATCH = 10
# The defaults of harmonypy 2. Release 0.1, which Windows gets, has slower ones.
_OPTIONS = {"lamb": -1, "max_iter_kmeans": 4, "epsilon_cluster": 1e-3, "epsilon_harmony": 1e-2, "verbose": False}
_ONE_RUN = threading.Lock()


@dataclass(frozen=True, eq=False)
class BatchMapping:
    """Moves each cell by the shifts (batches by clusters by axes) of the clusters that it is near."""

    centres: Array
    shifts: Array

    def __call__(self, cells: Array, batches: Array) -> Array:
        membership = memberships(cells, self.centres)
        if len(self.shifts) == 1:
            return cells - membership @ self.shifts[0]
        mapped = cells.copy()
        for batch in np.unique(batches):
            mapped[batches == batch] -= membership[batches == batch] @ self.shifts[batch]
        return mapped


@dataclass(frozen=True, eq=False)
class Atlas:
    """What mapping needs of the corrected reference: its soft clusters' sizes and means.

    `unshifted` approximates Harmony's correction without knowing the batch, for cells drawn like the reference's.
    """

    sizes: Array
    means: Array
    unshifted: BatchMapping

    def mapping(self, cells: Array, batches: Array, n_batches: int) -> BatchMapping:
        """Symphony's ridge regression on batch within each cluster, solved in closed form."""
        membership = memberships(cells, self.means)
        mass = (one_hot(batches, n_batches).T @ membership)[..., None]
        sums = np.stack([membership[batches == b].T @ cells[batches == b] for b in range(n_batches)])
        anchor = self.sizes[:, None]
        intercepts = (anchor * self.means + (sums / (mass + 1)).sum(axis=0)) / (
            anchor + (mass / (mass + 1)).sum(axis=0) + 1e-9
        )
        return BatchMapping(self.means, ((sums - mass * intercepts) / (mass + 1)).astype(np.float32))


def memberships(cells: Array, centres: Array) -> Array:
    """Harmony's soft assignment of cells to clusters, by angle."""
    return softmax(unit(cells) @ (2 / _WIDTH * unit(centres).T))


def has_harmony() -> bool:
    """Whether harmonypy is there."""
    return find_spec("harmonypy") is not None


def harmonise(cells: Array, batches: Array, rng: np.random.Generator) -> tuple[Array, Atlas]:
    """The training cells without their batch effects, and the atlas that other cells are mapped onto."""
    n_clusters = int(np.clip(len(cells) // _CELLS_PER_CLUSTER, 1, _MOST_CLUSTERS))
    membership = memberships(cells, cells[rng.choice(len(cells), n_clusters, replace=False)])
    for _ in range(_CLUSTER_STEPS):
        centres = group_means(cells, membership)
        membership = memberships(cells, centres)
    corrected, clusters = cells, membership
    sizes = np.bincount(batches)
    batches = np.where(sizes[batches] < _FEWEST_IN_BATCH, sizes.argmax(), batches)
    if len(cells) >= _FEWEST_CELLS and np.ptp(batches) and has_harmony():
        corrected, clusters = _run_harmony(cells, batches, n_clusters, int(rng.integers(2**31)))
    approximation = np.linalg.solve(membership.T @ membership + np.eye(n_clusters), membership.T @ (cells - corrected))
    unshifted = BatchMapping(centres, approximation[None].astype(np.float32))
    return corrected, Atlas(clusters.sum(axis=0), group_means(corrected, clusters), unshifted)


def _run_harmony(cells: Array, batches: Array, n_clusters: int, seed: int) -> tuple[Array, Array]:
    """The corrected cells and their soft clusters."""
    import harmonypy

    table, log = pd.DataFrame({"batch": pd.Categorical(batches)}), logging.getLogger("harmonypy")
    # Release 0.1 seeds and draws from numpy's global generator, and logs whatever `verbose` says.
    with _ONE_RUN:
        state, level = np.random.get_state(), log.level  # noqa: NPY002
        log.setLevel(logging.WARNING)
        try:
            # A square matrix is taken to be axes by cells, so that is what it gets.
            found = harmonypy.run_harmony(cells.T, table, "batch", nclust=n_clusters, random_state=seed, **_OPTIONS)
        finally:
            np.random.set_state(state)  # noqa: NPY002
            log.setLevel(level)
    return np.asarray(found.Z_corr, np.float32), np.asarray(found.R, np.float32)
