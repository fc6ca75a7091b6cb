"""Filling in the genes that a study did not measure, from like cells of the studies that did."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from .._arrays import Array, principal_axes, unit
from .._features import thin
from .._sparse import per_entry, with_data
from ._pool import Pool, Side, origins

_AXES = 20
_JITTER = 0.05  # on the cosines, so that a few central cells do not give to all
_NEGLIGIBLE = 0.002  # of a study's counts


def completed(pool: Pool, labels: Array, agree: Array, circles: Array, rng: np.random.Generator) -> sparse.csr_array:
    """The counts, with each cell's missing genes taken from a near cell of another study and scaled to its depth.

    That cell has a label that may be the same type, by the table `agree`, wherever any study has one. If it can
    be, it is of the same circle, so that a circle can be held out with all copies of its values.
    """
    for _ in range(2):  # studies without genes in common reach each other through a third
        parts, measured = zip(
            *(_gifts(pool, own, labels, agree, circles, rng) for own in range(len(pool.rows))), strict=True
        )
        is_connected = len(list(pool.pairs())) == len(parts) * (len(parts) - 1) // 2
        gifts = sparse.vstack(parts, format="csr")[np.argsort(np.concatenate(pool.rows))]
        pool = replace(pool, values=pool.values + gifts, measured=np.array(measured))
        if is_connected:
            break
    return pool.values


def measured_shares(measured: sparse.csr_array, whole: sparse.csr_array) -> Array:
    """For each gene, the share of its values in the completed counts that were measured, and not filled in."""
    own, every = (np.bincount(block.indices, minlength=block.shape[1]) + 1 for block in (measured, whole))
    return (own / every).astype(np.float32)


def _gifts(
    pool: Pool, study: int, labels: Array, agree: Array, circles: Array, rng: np.random.Generator
) -> tuple[sparse.csr_array, Array]:
    """What one study's cells receive, and the genes that all of them then have."""
    rows = pool.rows[study]
    types, codes = np.unique(labels[rows], return_inverse=True)
    has = np.tile(pool.measured[study], (len(types), 1))
    received = sparse.csr_array((len(rows), pool.values.shape[1]), dtype=np.float32)
    givers = [giver for giver in range(len(pool.rows)) if giver != study and pool.shared(study, giver) is not None]
    givers.sort(key=lambda giver: -len(pool.rows[giver]) * int((pool.measured[giver] & pool.measured[study]).sum()))
    for must_agree in True, False:
        for giver in givers:
            may_give = agree[np.ix_(types, labels[pool.rows[giver]])] | (not must_agree)
            wanted, shares = ~has & pool.measured[giver], pool.gene_shares[giver]
            wanted &= (may_give.any(axis=1) & (wanted @ shares > _NEGLIGIBLE))[:, None]
            if not wanted.any():
                continue
            takers = np.flatnonzero(wanted.any(axis=1)[codes])
            may_give = may_give[codes[takers]]
            in_circle = may_give & (circles[rows[takers], None] == circles[pool.rows[giver]])
            may_give = np.where(in_circle.any(axis=1)[:, None], in_circle, may_give)
            nearest, ratios = _partners(pool.sides(study, giver, labels), takers, may_give, rng)
            gift = pool.values[nearest]
            gift.data *= wanted[np.repeat(codes[takers], np.diff(gift.indptr)), gift.indices]
            gift.eliminate_zeros()
            gift = thin(gift, np.minimum(ratios, 1), rng)
            gift = with_data(gift, gift.data * per_entry(gift, np.maximum(ratios, 1)))
            received += sparse.eye_array(len(rows), dtype=np.float32, format="csc")[:, takers] @ gift
            has |= wanted
    return received, np.logical_and.reduce(has)


def _partners(sides: list[Side], takers: Array, may_give: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """For some cells of the first study, the pool's row of a near cell of the second, and the ratio of their depths."""
    centres = origins(sides, [side.types for side in sides])
    own, other = (side.cells - centre.astype(np.float32) for side, centre in zip(sides, centres, strict=True))
    axes = principal_axes(np.vstack([own, other]), _AXES, rng)
    cosines = unit(own[takers] @ axes) @ unit(other @ axes).T
    cosines += _JITTER * rng.standard_normal(cosines.shape, dtype=np.float32)
    nearest = np.where(may_give, cosines, -np.inf).argmax(axis=1)
    return sides[1].rows[nearest], (sides[0].depths[takers] + 1) / (sides[1].depths[nearest] + 1)
