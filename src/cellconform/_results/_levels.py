"""The `.obs` columns that place each cell in the levels of one tree."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._palette import INCONCLUSIVE_COLOR, NOVEL_COLOR, group_colors, label_order
from .._tables import row_blocks, top_columns
from .._threads import in_threads
from ..conformal import Codes, Floats, Mask
from ..ontology import Hierarchy
from . import keys
from ._columns import named_categorical, novel_name

# With a larger share of cells alone under their names, a query is too small to compare groups, and keeps them.
_MOST_ALONE = 0.05


class Level(NamedTuple):
    """The groups of one level, with kin side by side, and each label's group."""

    names: list[str]
    group_of: Codes

    @property
    def members(self) -> Mask:
        """Groups by labels."""
        return self.group_of == np.arange(len(self.names))[:, None]

    def pool(self, table: Any, combine: np.ufunc) -> Any:
        """Turn a table of cells by labels into one of cells by groups."""
        order = np.argsort(self.group_of, kind="stable")
        if np.array_equal(self.group_of, np.arange(len(order))):
            return table
        return combine.reduceat(table[:, order], np.flatnonzero(np.diff(self.group_of[order], prepend=-1)), axis=1)


def read_levels(hierarchy: Hierarchy) -> list[Level]:
    """A hierarchy's levels, coarse to fine."""
    order, levels = label_order(hierarchy), []
    for groups in hierarchy.levels:
        place = {name: place for place, name in enumerate(dict.fromkeys(groups[code] for code in order))}
        levels.append(Level(list(place), np.array([place[name] for name in groups])))
    return levels


def describe_levels(
    sets: Mask, probabilities: Floats, hierarchy: Hierarchy, is_novel: Mask
) -> tuple[dict[str, Any], dict[str, list[str]]]:
    """The columns, and the colours of those that have any."""
    levels, top = read_levels(hierarchy), top_columns(probabilities)
    scores, resolved = _score(sets, probabilities, top, levels)

    # Each group comes just before its subgroups. Row 0 of the table is for the cells that no level resolves.
    paths = [hierarchy.levels[level][code] for code in label_order(hierarchy) for level in range(len(levels))]
    place = {name: place for place, name in enumerate(dict.fromkeys(paths))}
    table = np.array(
        [[len(place)] * len(hierarchy.labels), *([place[name] for name in level] for level in hierarchy.levels)]
    )
    names = [*place, unresolved_name(place), novel_name(list(place))]
    types, resolved = _in_company(table, resolved, top, is_novel, scores[0])
    columns = {
        keys.CELL_TYPE: named_categorical(types, names),
        keys.RESOLVED: resolved,
    }
    for number, (level, score) in enumerate(zip(levels, scores, strict=True), 1):
        columns[keys.level(number)] = named_categorical(level.group_of[top], level.names)
        columns[keys.level_score(number)] = score

    pale, full = group_colors(hierarchy)
    palettes = {keys.CELL_TYPE: pale | {names[-2]: INCONCLUSIVE_COLOR, names[-1]: NOVEL_COLOR}}
    palettes |= {keys.level(number): full for number in range(1, len(levels) + 1)}
    return columns, {name: [of[value] for value in columns[name].categories] for name, of in palettes.items()}


def unresolved_name(names: Iterable[str]) -> str:
    """The type of cells whose set no group holds, which must not read like one of the reference's."""
    return f"{keys.UNRESOLVED} (no one group)" if keys.UNRESOLVED in names else keys.UNRESOLVED


def _in_company(table: Codes, resolved: Codes, top: Codes, is_novel: Mask, sureness: Floats) -> tuple[Codes, Codes]:
    """Each cell's name and its level, such that no name has a single cell, which scanpy's tests of groups refuse.

    Cells only move up the tree, to names that hold all that their own did, so no coverage is lost.
    """
    unresolved, novel = table[0, 0], table[0, 0] + 1
    types = np.where(is_novel, novel, table[resolved, top])
    if np.count_nonzero(np.bincount(types) == 1) > _MOST_ALONE * len(types):
        return types, resolved
    for level in range(len(table) - 1, 0, -1):
        alone = (np.bincount(types) == 1)[types] & (resolved == level) & ~is_novel
        resolved[alone] -= 1
        types[alone] = table[resolved[alone], top[alone]]
    if np.count_nonzero(types == novel) == 1:
        types[is_novel], resolved[is_novel] = unresolved, 0
    # Nothing lies above the unresolved, so the most doubtful cell that its own group can spare joins a lone one.
    if np.count_nonzero(types == unresolved) == 1:
        can_leave = np.flatnonzero((np.bincount(types) > 2)[types] & ~is_novel)
        joins = can_leave[np.argsort(sureness[can_leave], kind="stable")[:1]]
        types[joins], resolved[joins] = unresolved, 0
    return types, resolved


def _score(sets: Mask, probabilities: Floats, top: Codes, levels: Sequence[Level]) -> tuple[Floats, Codes]:
    """The probability of the top label's group at each level, and the finest such group that holds the set."""
    scores = np.empty((len(levels), len(top)), probabilities.dtype)
    resolved = np.zeros(len(top), np.int8)
    together = [level.group_of[:, None] == level.group_of for level in levels]

    def fill(block: tuple[slice, Mask, Floats]) -> None:
        rows, members, chances = block
        is_empty = ~members.any(axis=1)
        for number, table in enumerate(together):
            in_group = table.take(top[rows], axis=0)
            scores[number, rows] = np.einsum("ij,ij->i", chances, in_group)
            resolved[rows] += ~((members > in_group).any(axis=1) | is_empty)

    list(in_threads(fill, ((rows, sets[rows], probabilities[rows]) for rows in row_blocks(len(top)))))
    return np.minimum(scores, 1, out=scores), resolved
