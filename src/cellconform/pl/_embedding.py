"""Cells on a map, coloured by what is known about them."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, to_rgba_array
from numpy.typing import NDArray

from .._inputs import group_rows, obs_column
from .._messages import listing, logger
from .._palette import INCONCLUSIVE_COLOR
from .._random import stream
from .._results import Result, keys, read
from ._canvas import FONT_SIZE, GREY, INK, aim, canvas, dot, panels, plain, side_colorbar, side_legend
from ._coloring import Coloring, color_categories
from ._coordinates import Map, Points, find_map

_TITLES = {
    keys.CELL_TYPE: "Cell types at {aim}",
    keys.RESOLVED: "Finest level that holds the set",
    keys.LABEL: "Names of the sets at {aim}",
    keys.ANCESTOR: "Common ancestors at {aim}",
    keys.SET: "Sets at {aim}",
    keys.SIZE: "Set sizes at {aim}",
    keys.STATUS: "Status at {aim}",
    keys.PREDICTION: "Most probable label",
    keys.CONFIDENCE: "Confidence (1 - second largest p-value)",
    keys.CREDIBILITY: "Credibility (largest p-value)",
    keys.NOVELTY_PVALUE: "Novelty p-value (small: unlike the reference)",
}
_SIDE = 4.6  # inches
_PANEL_SIDE, MOST_PANELS, _PANELS_ACROSS = 2.9, 36, 4
_REFERENCE_COLOR, _GREY_IN_FRONT = "#e6e6e6", "#adadad"
_GRID = 400  # beyond _GRID**2 / 2 cells, one random cell is drawn for each square of a grid this fine


def embedding(
    adata: AnnData,
    basis: str | None = None,
    *,
    color: str | None = None,
    reference: AnnData | None = None,
    groupby: str | None = None,
    size: float | None = None,
    legend: bool = True,
    title: str | None = None,
    key: str = "conformal",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Any:
    """Draw the cells on UMAP, t-SNE, spatial or any other coordinates.

    Related types have related hues, and broader names are paler. Novel cells are black under every colouring that
    names a type. The legend has at most 20 entries: beyond that, rare types are drawn as the group above them.

    Parameters
    ----------
    adata
        Annotated cells.
    basis
        Key of `.obsm`, with or without `X_`, in any case. By default the first present of umap, tsne, spatial,
        draw_graph_fa, the reference's map and pca. Cells with none of these are laid out for the picture.
    color
        A column of the result without its prefix (level_1, label, prediction, status, size, ...), or any column of
        `.obs`. By default `conformal_cell_type`.
    reference
        The reference, to draw in grey behind the cells, which then lie on its UMAP or t-SNE.
    groupby
        Column of `.obs` with sections or conditions, each of which gets a panel.
    size
        Area of a dot in square points. By default it follows the number of cells.
    legend
        Whether to draw the legend or colour scale.
    title
        Replaces the title.
    key
        Prefix of the result.
    ax
        Axes to draw on. By default a new figure is made to fit.
    show
        Whether to show the figure. By default it is shown unless `ax` is given.

    Returns
    -------
    The Axes, or with `groupby` a list of them.

    Examples
    --------
    >>> import cellconform as cc
    >>> query = cc.datasets.toy(rng=1)
    >>> cc.tl.annotate(query, cc.datasets.toy(), label_key="cell_type")
    >>> cc.pl.embedding(query, basis="umap", show=False).get_title()
    'Cell types at 90% target coverage'
    """
    result = read(adata, key)
    column, values = _values(adata, result, keys.prefixed(key, keys.CELL_TYPE) if color is None else str(color))
    groups: dict = {None: np.arange(adata.n_obs)} if groupby is None else group_rows(adata, groupby)
    if groupby is not None and (ax is not None or len(groups) > MOST_PANELS):
        raise ValueError(
            f"groupby makes a figure of its own, so it takes no ax, and at most {MOST_PANELS} groups; {groupby!r} "
            f"has {len(groups):,}. Draw a subset of the cells."
        )
    chart = find_map(adata, result, basis, reference)
    if color is None and (unresolved := np.mean((result.level_obs[keys.RESOLVED] == 0) & ~result.is_novel)) > 0.5:
        logger.info(
            f"{unresolved:.0%} of the cells are unresolved, and drawn in grey: their possible labels lie in several "
            "groups. color='level_1' shows each cell's likeliest group, which is only a guess."
        )
    shades: Coloring | NDArray[np.float64]
    if pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values):
        shades = values.to_numpy(float, na_value=np.nan)
    else:
        chosen = adata.uns.get(keys.colors(keys.prefixed(key, column) if column else str(values.name)), ())
        shades = color_categories(result, values, column, np.asarray(chosen).tolist())
        if chart.behind is not None:
            shades = shades._replace(colors=[_GREY_IN_FRONT if c == INCONCLUSIVE_COLOR else c for c in shades.colors])
    if title is None:
        title = _TITLES.get(column or "", "").format(aim=aim(result.options))
        title = title or plain(column.replace("_", " ").capitalize() if column else values.name)

    finite = np.isfinite(chart.points).all(axis=1)
    drawn = [rows[_drawn_rows(chart.points[rows])] for rows in groups.values()]
    drawn = [rows[np.argsort(result.is_novel[rows], kind="stable")] for rows in drawn]
    if groupby is None:
        figure: Any = canvas(ax, show, size=_shape(chart.points[finite], chart, _SIDE), title=title)
    else:
        shape = _shape(chart.points[max(drawn, key=len)], chart, _PANEL_SIDE)
        figure = panels(list(map(plain, groups)), show, size=shape, across=_PANELS_ACROSS, title=title)
    with figure as made:
        all_axes = [made] if groupby is None else made
        size = _dot_size(all_axes[0], max(map(len, drawn))) if size is None else size
        for axes, rows in zip(all_axes, drawn, strict=True):
            dots = _draw(axes, chart, rows, shades, size)
            if not chart.is_spatial:  # panels share their limits; sections of a tissue each have their own
                axes.update_datalim([chart.points[finite].min(axis=0), chart.points[finite].max(axis=0)])
            _frame(axes, chart)
        corner = max(all_axes, key=lambda axes: (axes.bbox.x1, axes.bbox.y1))
        if legend and isinstance(shades, Coloring):
            _legend(corner, shades, np.concatenate(list(groups.values())), chart)
        elif legend:
            side_colorbar(corner, dots, plain(column or values.name))
    return made


def _values(adata: AnnData, result: Result, color: str) -> tuple[str | None, pd.Series]:
    """The name of the result's column that `color` means, or None for one of the user's, and its values."""
    column = color.removeprefix(f"{result.key}_")
    if column in result.obs:
        return column, result.obs[column]
    # Many objects have a "cell_type" of their own, which is then the one that is meant.
    if column in result.level_obs and (column != color or color not in adata.obs.columns):
        return column, result.level_obs[column]
    if color not in adata.obs.columns:
        own = listing([*result.level_obs, *result.obs], 20)
        raise ValueError(f"color must be one of {own} or a column of .obs, not {color!r}.")
    return None, pd.Series(obs_column(adata.obs, color, "color"), name=color)


def _dot_size(ax: Axes, n_cells: int) -> float:
    area = ax.bbox.width * ax.bbox.height * (72 / ax.figure.dpi) ** 2
    return float(np.clip(0.2 * area / max(n_cells, 1), area / _GRID**2 * 3, 22))


def _draw(ax: Axes, chart: Map, rows: NDArray[np.intp], shades: Coloring | NDArray[np.float64], size: float) -> Any:
    style: dict = {"s": size, "linewidths": 0, "rasterized": len(rows) > 5000}
    if chart.behind is not None:
        x, y = chart.behind[_drawn_rows(chart.behind)].T
        ax.scatter(x, y, c=_REFERENCE_COLOR, s=2 * _dot_size(ax, len(x)), linewidths=0, rasterized=True)
    x, y = chart.points[rows].T
    if isinstance(shades, Coloring):
        return ax.scatter(x, y, c=to_rgba_array(shades.colors)[shades.codes[rows]], **style)
    scale = Normalize()
    scale.autoscale(np.ma.masked_invalid(shades))
    dots = ax.scatter(x, y, c=shades[rows], cmap="viridis", norm=scale, plotnonfinite=True, **style)
    dots.set_cmap(dots.get_cmap().with_extremes(bad=GREY))
    return dots


def _legend(ax: Axes, coloring: Coloring, rows: NDArray[np.intp], chart: Map) -> None:
    counts = np.bincount(coloring.codes[rows], minlength=len(coloring.names))
    entries = [
        (dot(color, 7), f"{plain(name, 44, lines=3)} ({count:,})")
        for name, color, count in zip(coloring.names, coloring.colors, counts, strict=True)
        if count
    ]
    side_legend(ax, entries, title="Name (cells)" + "\nPale grey: the reference" * (chart.behind is not None))


def _drawn_rows(points: NDArray[np.float64]) -> NDArray[np.intp]:
    """Rows in random order, so that no type hides another, less those that would be painted over anyway."""
    rows = stream(0, "draw order").permutation(np.flatnonzero(np.isfinite(points).all(axis=1)))
    if len(rows) <= _GRID**2 // 2:
        return rows
    offsets = points[rows] - points[rows].min(axis=0)
    squares = (offsets / np.maximum(offsets.max(axis=0), 1e-300) * (_GRID - 1)).astype(np.intp)
    return rows[~pd.Index(squares[:, 0] * _GRID + squares[:, 1]).duplicated()]


def _shape(points: Points, chart: Map, side: float) -> tuple[float, float]:
    """A square, or the tissue's own proportions."""
    extent = np.ptp(points, axis=0) if len(points) else np.zeros(2)
    if not chart.is_spatial or not extent.all():
        return side, side
    stretch = np.clip(np.sqrt(extent[0] / extent[1]), 0.65, 1.55)
    return side * stretch, side / stretch


def _frame(ax: Axes, chart: Map) -> None:
    for axis, part in zip((ax.xaxis, ax.yaxis), "xy" if chart.is_spatial else "12", strict=True):
        axis.set_ticks([])
        axis.set_label_text(f"{plain(chart.name, 30)} {part}", fontsize=FONT_SIZE, color=INK)
    ax.spines[:].set_color(GREY)
    ax.margins(0.03)
    if chart.is_spatial:
        ax.set_aspect("equal", adjustable="datalim")
