"""Which types are taken for which."""

from typing import Literal

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from .._messages import check_choice
from .._palette import label_order
from .._results import novel_name, read
from ._canvas import FONT_SIZE, INK, canvas, name_rows, percent, plain, side_colorbar
from ._known import known_cells, share_in_title

_MOST_NUMBERED = 25  # rows or columns


def confusion(
    adata: AnnData,
    label_key: str,
    *,
    of: Literal["prediction", "sets"] = "prediction",
    key: str = "conformal",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw true types against assigned labels, both in the hierarchy's order. Novel cells have their own column.

    Parameters
    ----------
    adata
        Annotated cells.
    label_key
        Column of `.obs` with true labels, NaN where unknown.
    of
        "prediction" counts each cell's most probable label, "sets" every label in its set.
    key
        Prefix of the result.
    ax
        Axes to draw on. By default a new figure is made to fit.
    show
        Whether to show the figure. By default it is shown unless `ax` is given.

    Returns
    -------
    The Axes.

    Examples
    --------
    >>> import cellconform as cc
    >>> query = cc.datasets.toy(rng=1)
    >>> cc.tl.annotate(query, cc.datasets.toy(), label_key="cell_type")
    >>> cc.pl.confusion(query, "cell_type", show=False).get_xlabel()
    'Most probable label'
    """
    check_choice("of", of, ("prediction", "sets"))
    result = read(adata, key)
    known = known_cells(result, label_key)
    novel = result.is_novel[known.rows]
    order = label_order(result.hierarchy)
    predicted = result.predicted[known.rows]
    assigned = result.sets[known.rows][:, order] if of == "sets" else predicted[:, None] == order
    names = [plain(result.labels[code], 48) for code in order]
    if novel.any():
        assigned, names = np.column_stack([assigned & ~novel[:, None], novel]), [*names, novel_name(result.labels)]
    shares = np.array([assigned[known.truth == code].mean(axis=0) for code in known.types])

    correct = share_in_title(result, known, predicted == known.truth, "correct")
    title, xlabel = {
        "prediction": (f"Confusion {correct}", "Most probable label"),
        "sets": ("Labels in the sets of each true type", "Label in the set"),
    }[of]
    numbered = max(shares.shape) <= _MOST_NUMBERED
    square = max(0.27, 2 / max(shares.shape)) if numbered else 0.14
    with canvas(ax, show, size=(square * shares.shape[1], square * shares.shape[0]), title=title) as axes:
        image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
        for row, column in np.argwhere((shares >= 0.005) & numbered):
            share = shares[row, column]
            color = "white" if share > 0.55 else INK
            axes.text(column, row, f"{100 * share:.0f}", ha="center", va="center", fontsize=FONT_SIZE - 1, color=color)
        name_rows(axes, known.captions)
        axes.set_xticks(
            range(len(names)), names, rotation=45 if numbered else 90, rotation_mode="anchor", ha="right", va="center"
        )
        axes.set(xlabel=xlabel, ylabel="True type (cells)", ylim=(len(shares) - 0.5, -0.5))
        axes.spines[:].set_visible(False)
        side_colorbar(axes, image, "Share of the true type", format=FuncFormatter(percent))
    return axes
