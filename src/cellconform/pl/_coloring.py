"""From a categorical column to a short legend, in colours that a reader can tell apart."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex
from numpy.typing import NDArray

from .._palette import INCONCLUSIVE_COLOR, NOVEL_COLOR, group_colors, label_order, set_colors, told_apart
from .._results import Result, keys, novel_name, unresolved_name
from ._canvas import BLUE, ORANGE

STATUS_COLORS = dict(zip(keys.STATUSES, (BLUE, ORANGE, INCONCLUSIVE_COLOR, NOVEL_COLOR), strict=True))
MOST_ENTRIES = 20
_RARE_COLOR = "#8c8c8c"
_SET_COLUMNS = (keys.LABEL, keys.ANCESTOR, keys.TERM, keys.SET)
_NO_VALUE = "no value"


class Coloring(NamedTuple):
    """Each cell's entry, and the name and colour of each entry, in the order of the legend."""

    codes: NDArray[np.intp]
    names: list[str]
    colors: list[str]


def color_categories(result: Result, values: pd.Series, column: str | None, chosen: Sequence[str]) -> Coloring:
    """Colour one of the result's columns, or with `column=None` any other. `chosen` is its palette in `.uns`."""
    categories = pd.Categorical(values)
    names = [str(name) for name in categories.categories]
    codes = categories.codes.astype(np.intp)
    is_typed = column in (*_SET_COLUMNS, keys.PREDICTION, *result.level_obs)
    if is_typed:
        codes[result.is_novel] = len(names)
    codes[codes < 0] = len(names) + 1
    colors, places = _usual_colors(result, names, codes, column)
    # scanpy stores its default palette for any column it draws, which must not displace ours.
    has_palette = column in (None, keys.LABEL, keys.PREDICTION, *result.level_obs) and len(chosen) == len(names)
    is_users = has_palette and any(a != b for a, b in zip(chosen, colors, strict=True) if a != NOVEL_COLOR)
    entries = pd.DataFrame(
        {
            "name": [*names, novel_name(result.labels), _NO_VALUE],
            "color": [*(chosen if is_users else colors), NOVEL_COLOR, INCONCLUSIVE_COLOR],
            "place": [*places, np.inf, np.inf],
            "cells": np.bincount(codes, minlength=len(names) + 2),
        }
    )
    if column not in (*_SET_COLUMNS, keys.STATUS):
        _fold_into_groups(entries, result)
    _fold_rarest(entries)
    shown = entries[entries["cells"] > 0].groupby("name", sort=False)
    shown = shown.agg({"color": "first", "place": "min", "cells": "sum"}).sort_values("place", kind="stable")
    final = shown["color"].tolist()
    if not is_users:
        final = told_apart(final, shown["cells"].to_numpy(), fixed=(NOVEL_COLOR, INCONCLUSIVE_COLOR, _RARE_COLOR))
    return Coloring(shown.index.get_indexer(entries["name"])[codes], shown.index.tolist(), final)


def _usual_colors(
    result: Result, names: list[str], codes: NDArray[np.intp], column: str | None
) -> tuple[list[str], Sequence[float]]:
    """Each category's colour, and its place in the legend."""
    hierarchy = result.hierarchy
    if column == keys.STATUS:
        colors = [STATUS_COLORS.get(name, INCONCLUSIVE_COLOR) for name in names]
        return colors, pd.Index(list(STATUS_COLORS)).get_indexer(names).tolist()
    order = label_order(hierarchy)
    if column in _SET_COLUMNS:
        # Several sets can share a name; the largest of them stands for it.
        sets = np.zeros((len(names), len(order)), bool)
        widest = result.obs[keys.SIZE].reset_index(drop=True).groupby(codes).idxmax()
        widest = widest[widest.index < len(names)]
        sets[widest.index] = result.sets[widest.to_numpy()]
        sizes = sets.sum(axis=1)
        places = np.where(sizes > 0, sets @ np.argsort(order) / np.maximum(sizes, 1), 2 * len(order))
        return set_colors(hierarchy, sets), (places + len(order) * (sizes > 1)).tolist()
    known = group_colors(hierarchy)[column != keys.CELL_TYPE]
    tree = list(dict.fromkeys(level[code] for code in order for level in hierarchy.levels))
    place = {name: place for place, name in enumerate(tree)}
    if column == keys.CELL_TYPE:
        known |= {unresolved_name(tree): INCONCLUSIVE_COLOR}
    others = iter(distinct_colors(len(names)))
    colors = [known.get(name) or next(others) for name in names]
    return colors, [place.get(name, len(place) + index) for index, name in enumerate(names)]


def _fold_into_groups(entries: pd.DataFrame, result: Result) -> None:
    """Give types the name of a group above them until the legend is short, first where that hides the least."""
    below: dict[str, set[str]] = {}
    for path in zip(*result.hierarchy.levels, strict=True):
        for depth, name in enumerate(path[:-1]):
            below.setdefault(name, set()).update(path[depth:])
    cells = entries[entries["cells"] > 0].groupby("name")["cells"].sum().to_dict()
    colors = group_colors(result.hierarchy)[1]
    while len(cells) > MOST_ENTRIES:
        present = {group: names & cells.keys() for group, names in below.items()}
        costs = {
            group: _information([cells[name] for name in sorted(names)])
            / min(len(names) - 1, len(cells) - MOST_ENTRIES)
            for group, names in present.items()
            if len(names) > 1
        }
        if not costs:
            return
        group = min(costs, key=costs.__getitem__)
        entries.loc[entries["name"].isin(present[group]), ["name", "color"]] = group, colors[group]
        cells[group] = sum(cells.pop(name) for name in present[group])


def _information(counts: Sequence[int]) -> float:
    """What a reader loses if these entries become one: little where one of them has nearly all the cells."""
    return float(np.dot(counts, np.log(sum(counts) / np.array(counts))))


def _fold_rarest(entries: pd.DataFrame) -> None:
    """Join the rarest entries in one."""
    cells = entries[entries["cells"] > 0].groupby("name", sort=False)["cells"].sum().astype(float)
    if len(cells) > MOST_ENTRIES:
        cells[cells.index.isin(entries["name"].iloc[-2:])] = np.inf
        rare = cells.sort_values(ascending=False, kind="stable").index[MOST_ENTRIES - 1 :]
        entries.loc[entries["name"].isin(rare), ["name", "color", "place"]] = f"{len(rare):,} rarer", _RARE_COLOR, 1e18


def distinct_colors(count: int) -> list[str]:
    """Colours for categories that have no place in the hierarchy."""
    cycle = [to_hex(colormaps[name](index)) for name, n in (("tab10", 10), ("tab20b", 20)) for index in range(n)]
    return [cycle[index % len(cycle)] for index in range(count)]
