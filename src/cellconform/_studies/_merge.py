"""Which labels of different studies are one type, judged by their expression."""

from typing import NamedTuple

import numpy as np

from .._arrays import Array, group_means, one_hot, unit
from ._pool import Pool, Side, compact, origins

_ALIKE = 0.5  # the least cosine of two labels that are one type
_ALIKE_IF_NESTED = 0.75  # of a label and the only one under it
_FEWEST = 5  # cells, for a mean that can be matched
_NOTABLE = 0.1  # of a label's cells, for a finer type among them
_ROUNDS = 2  # the labels merged in one round help to align the studies in the next


class Kinship(NamedTuple):
    """Labels by labels: whether the column is a kind of the row, and whether their terms differ."""

    under: Array
    apart: Array


def merge_by_expression(pool: Pool, labels: Array, kinship: Kinship) -> tuple[Array, Array]:
    """The group of each label, numbered as one of its labels, and `under` with the splits that expression shows.

    Two labels are merged if no study has both, their terms do not differ, and in most pairs of studies one is the
    other's closest, and neither has a closer one that is still free.
    """
    pairs = [compact(pool.sides(*pair, labels)) for pair in pool.pairs()]
    groups, named = np.arange(len(kinship.under)), kinship.under.copy()
    seen, present = np.zeros_like(named), np.zeros((len(groups), len(pool.measured)), dtype=bool)
    present[labels, pool.studies] = True

    def nested() -> Array:
        return named | seen & ~named.T & ~kinship.apart

    for _ in range(_ROUNDS):
        cosines, is_mutual, seen = _compare(pairs, labels, groups, kinship)
        needed = np.where(named | named.T, _ALIKE_IF_NESTED, _ALIKE)
        is_judged = np.bincount(groups[labels], minlength=len(groups)) >= _FEWEST
        is_match = np.triu(is_mutual & (cosines >= needed) & is_judged & is_judged[:, None], 1)
        for pair in np.argwhere(is_match)[np.argsort(-cosines[is_match], kind="stable")]:
            (kept, joined), under = groups[pair], nested()
            # A label above several others is none of them.
            is_broad = any(under[high, low] and under[high].sum() > 1 for high, low in ((kept, joined), (joined, kept)))
            if not is_broad and not (present[kept] & present[joined]).any():
                groups[groups == joined] = kept
                present[kept] |= present[joined]
                for table in named, seen:
                    table[kept] |= table[joined]
                    table[:, kept] |= table[:, joined]
                    table[joined] = table[:, joined] = table[kept, kept] = False
    return groups, nested()


def _compare(pairs: list[list[Side]], labels: Array, groups: Array, kinship: Kinship) -> tuple[Array, Array, Array]:
    """Groups by groups, over the pairs of studies: the mean cosine, and whether most find a match, and a split."""
    cosines, meetings, mutual, splits = np.zeros((4, len(groups), len(groups)), np.float32)
    for given_sides in pairs:
        kinds = [groups[side.types] for side in given_sides]
        sides = [
            side._replace(cells=side.cells - origin, means=side.means - origin)
            for side, origin in zip(given_sides, origins(given_sides, kinds), strict=True)
        ]
        for own, other in (0, 1), (1, 0):
            alike, block = unit(sides[own].means) @ unit(sides[other].means).T, np.ix_(kinds[own], kinds[other])
            alike[kinship.apart[np.ix_(sides[own].types, sides[other].types)]] = -1
            is_open = ~np.isin(kinds[own], kinds[other])[:, None] & ~np.isin(kinds[other], kinds[own])
            is_pick = is_open & (alike == alike.max(axis=0))  # the row is the closest that the column has
            is_best, left = alike == alike.max(axis=1)[:, None], np.where(is_open, alike, -np.inf)
            is_last = is_open & (left == left.max(axis=0)) & (left == left.max(axis=1)[:, None])
            # A mean hides a minority, so the cells show whether a label holds several of the other study's.
            is_split = (is_pick & (_votes(sides[own], labels, sides[other].means) >= _NOTABLE)).sum(axis=1) > 1
            cosines[block] += alike
            meetings[block] += 1
            mutual[block] += is_last & (is_pick | is_best)
            splits[block] += is_pick & (is_split & (alike.max(axis=1) >= _ALIKE))[:, None]
    return cosines / np.maximum(meetings, 1), (2 * mutual >= meetings) & (meetings > 0), 2 * splits > meetings


def _votes(side: Side, labels: Array, means: Array) -> Array:
    """For each of the side's types, the share of its cells that each of the means is closest to."""
    nearest = (side.cells @ unit(means).T).argmax(axis=1)
    codes = np.searchsorted(side.types, labels[side.rows])
    return group_means(np.eye(len(means), dtype=np.float32)[nearest], one_hot(codes, len(side.types)))
