"""The cells of several studies side by side, and any two of them on the genes that both measured."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._arrays import Array
from .._features import fingerprints, logged, markers
from .._sparse import group_moments

FEWEST_SHARED = 15
_MARKERS = 400


class Side(NamedTuple):
    """One study of a pair: its rows in the pool, their scaled values and depths, and the mean of each type."""

    rows: Array
    cells: Array
    depths: Array
    types: Array
    means: Array


@dataclass(frozen=True, eq=False)
class Pool:
    """`values` has zeros where `measured`, which is studies by genes, is False. `studies` has each cell's study."""

    values: Any
    studies: Array
    measured: Array

    @cached_property
    def rows(self) -> list[Array]:
        """The cells of each study."""
        return [np.flatnonzero(self.studies == study) for study in range(len(self.measured))]

    @cached_property
    def gene_shares(self) -> Array:
        """Studies by genes: each gene's share of the study's counts."""
        means = group_moments(self.values, self.studies, len(self.measured))[0]
        return means / np.maximum(means.sum(axis=1, keepdims=True), 1e-12)

    def shared(self, first: int, second: int) -> Array | None:
        """The genes of both studies, if they are enough to compare cells by."""
        genes = np.flatnonzero(self.measured[first] & self.measured[second])
        is_enough = len(genes) >= min(FEWEST_SHARED, self.measured.shape[1])
        return genes if is_enough and len(self.rows[first]) and len(self.rows[second]) else None

    def pairs(self) -> Iterator[tuple[int, int]]:
        """The pairs of studies that can be compared."""
        return (pair for pair in combinations(range(len(self.measured)), 2) if self.shared(*pair) is not None)

    def sides(self, first: int, second: int, labels: Array) -> list[Side]:
        """Two studies on the markers of their types, each scaled by its own spreads."""
        rows, genes = [self.rows[first], self.rows[second]], self.shared(first, second)
        blocks = [self.values[own][:, genes] for own in rows]
        depths = [block.sum(axis=1) for block in blocks]
        if sparse.issparse(self.values):
            blocks = [logged(block, max(min(float(own.mean()) for own in depths), 1)) for block in blocks]
        found = [_Scaled.of(block, labels[own]) for block, own in zip(blocks, rows, strict=True)]
        contrast = np.vstack([own.means - own.means.mean(axis=0) for own in found])
        sizes = np.concatenate([own.sizes for own in found])
        chosen = markers(contrast, sizes, np.ptp(contrast, axis=0) > 0, _MARKERS)
        return [
            Side(at, _dense(block[:, chosen]) / own.scale[chosen], depth, own.types, own.means[:, chosen])
            for at, block, depth, own in zip(rows, blocks, depths, found, strict=True)
        ]


class _Scaled(NamedTuple):
    types: Array
    sizes: Array
    means: Array
    scale: Array

    @classmethod
    def of(cls, block: Any, labels: Array) -> "_Scaled":
        types, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        means, variances = group_moments(block, codes, len(types))
        spread = np.sqrt(sizes @ (variances + (means - sizes @ means / len(codes)) ** 2) / len(codes))
        scale = (spread + sparse.issparse(block) * spread.mean() + 1e-9).astype(np.float32)
        return cls(types, sizes, means / scale, scale)


def _dense(block: Any) -> Array:
    return block.toarray() if sparse.issparse(block) else block


def compact(sides: list[Side]) -> list[Side]:
    """The sides in as few dimensions as keep their means whole."""
    axes = np.linalg.qr(np.vstack([side.means for side in sides]).T).Q.astype(np.float32)
    return [side._replace(cells=side.cells @ axes, means=side.means @ axes) for side in sides]


def origins(sides: list[Side], kinds: list[Array]) -> list[Array]:
    """A point in each study that stands for the same cells: the mean of the kinds that both have, or else of all."""
    common = np.intersect1d(kinds[0], kinds[1])
    if len(common) < 2:
        return [side.means.mean(axis=0) for side in sides]
    return [
        np.mean([side.means[own == kind].mean(axis=0) for kind in common], axis=0)
        for side, own in zip(sides, kinds, strict=True)
    ]


def repeated_cells(pool: Pool) -> Array:
    """Marks the cells that a study with more genes has too."""
    repeated = np.zeros(len(pool.studies), dtype=bool)
    for pair in pool.pairs():
        wide, narrow = (pool.rows[study] for study in sorted(pair, key=lambda study: -pool.measured[study].sum()))
        prints, others = (fingerprints(pool.values[rows][:, pool.shared(*pair)]) for rows in (narrow, wide))
        repeated[narrow] |= (prints != 0) & np.isin(prints, others)
    return repeated
