"""How often the sets hold the true label."""

from fractions import Fraction
from typing import Literal

import numpy as np
from anndata import AnnData
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from scipy import stats

from .._messages import check_choice
from .._results import Result, read
from ._canvas import BLUE, GREY, INK, RED, canvas, dot, name_rows, percent, rows_height, side_legend
from ._known import Known, known_cells, share_in_title

_PALE = "#d3e2f4"
_TARGET: dict = {"color": INK, "linestyle": "--", "linewidth": 0.9}


def coverage(
    adata: AnnData,
    label_key: str | None = None,
    *,
    kind: Literal["type", "alpha", "beta"] | None = None,
    key: str = "conformal",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes:
    """Draw how often the sets hold the true label.

    Sets that control a `loss` have no target coverage, so none is drawn, and `kind="beta"` is refused.

    Parameters
    ----------
    adata
        Annotated cells.
    label_key
        Column of `.obs` with true labels, NaN where unknown. A label that the reference lacks counts as a miss.
    kind
        "type": coverage of each true type, with exact 95% intervals; the default with `label_key`.
        "alpha": observed against target coverage, for every alpha up to 0.5.
        "beta": the Beta law that textbook calibration follows on exchangeable cells, with the observed coverage
        if labels are given; the default without `label_key`.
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
    >>> ax = cc.pl.coverage(query, "cell_type", show=False)
    >>> ax = cc.pl.coverage(query, "cell_type", kind="beta", show=False)
    """
    result = read(adata, key)
    kind = kind or ("beta" if label_key is None else "type")
    check_choice("kind", kind, ("type", "alpha", "beta"))
    known = None if label_key is None else known_cells(result, label_key)
    if kind == "beta":
        return _against_law(result, known, ax, show)
    if known is None:
        raise ValueError(f"kind={kind!r} needs label_key, a column of .obs with true labels.")
    return (_by_type if kind == "type" else _across_alphas)(result, known, ax, show)


def beta_law(result: Result) -> tuple[int, int]:
    """Parameters of the law of coverage. The second is 0 if the calibration cells are too few to rule out a label."""
    n_cells = result.diagnostics["n_calibration"]
    misses = int((n_cells + 1) * Fraction(str(result.options.alpha)))
    return n_cells + 1 - misses, misses


def _by_type(result: Result, known: Known, ax: Axes | None, show: bool | None) -> Axes:
    target, covered = 1 - result.options.alpha, known.pvalues > result.options.alpha
    hits, counts = np.bincount(known.truth, covered)[known.types], known.counts
    lower = np.nan_to_num(stats.beta.ppf(0.025, hits, counts - hits + 1), nan=0)
    upper = np.nan_to_num(stats.beta.ppf(0.975, hits + 1, counts - hits), nan=1)
    has_target = result.options.loss is None
    below = (upper < target) & has_target
    colors = np.where(below, RED, BLUE)
    title = f"Coverage by type {share_in_title(result, known, covered, 'overall')}"
    with canvas(ax, show, size=(3.4, rows_height(len(hits))), title=title) as axes:
        rows = np.arange(len(hits))
        axes.hlines(rows, lower, upper, colors=colors.tolist(), linewidth=1.2, alpha=0.5)
        axes.scatter(hits / counts, rows, c=colors, s=18, zorder=3, clip_on=False)
        name_rows(axes, known.captions)
        axes.set(xlabel="Cells whose set holds their true type", ylabel="True type (cells)", xlim=(None, 1.01))
        axes.xaxis.set_major_formatter(percent)
        axes.grid(axis="y", color="#eeeeee")
        axes.set_axisbelow(True)
        entries = [(dot(BLUE), "observed, with 95% interval")]
        if has_target:
            entries.insert(0, (axes.axvline(target, **_TARGET), f"target, {percent(target)}"))
        side_legend(axes, entries + [(dot(RED), "clearly below target")] * bool(below.any()))
    return axes


def _across_alphas(result: Result, known: Known, ax: Axes | None, show: bool | None) -> Axes:
    alpha = result.options.alpha
    alphas = np.linspace(0, max(0.5, alpha), 501)
    observed = 1 - np.searchsorted(np.sort(known.pvalues), alphas, side="right") / len(known.rows)
    noise = 1.96 * np.sqrt(alphas * (1 - alphas) * (1 / len(known.rows) + 1 / result.diagnostics["n_calibration"]))
    here = (known.pvalues > alpha).mean()
    with canvas(ax, show, size=(3.2, 3.2), title="Coverage at every alpha") as axes:
        x, here_x = (1 - alphas, 1 - alpha) if result.options.loss is None else (alphas, alpha)
        entries: list[tuple[Artist, str]] = [
            (axes.plot(x, observed, color=BLUE)[0], f"observed on {len(known.rows):,} cells"),
            (axes.plot(here_x, here, "o", color=RED)[0], f"alpha = {alpha:g}: {here:.1%}"),
        ]
        axes.set(xlabel="Target loss, alpha", ylabel="Cells whose set holds their true type")
        axes.yaxis.set_major_formatter(percent)
        if result.options.loss is None:
            axes.fill_between(x, x - noise, x + noise, color=_PALE, linewidth=0)
            entries += [(axes.plot(x, x, **_TARGET)[0], "target"), (Patch(color=_PALE), "chance variation (95%)")]
            axes.set_xlabel("Target coverage, 1 - alpha")
            axes.xaxis.set_major_formatter(percent)
        axes.set_ylim(top=1.01)
        side_legend(axes, entries)
    return axes


def _against_law(result: Result, known: Known | None, ax: Axes | None, show: bool | None) -> Axes:
    if result.options.loss is not None:
        raise ValueError("These sets control a loss, so coverage has no Beta law. Pass label_key, and kind='type'.")
    alpha, (kept, missed) = result.options.alpha, beta_law(result)
    n_calibration = kept + missed - 1
    if not missed:
        raise ValueError(
            f"With {n_calibration} calibration cells, alpha={alpha:g} rules out no label, so coverage has no Beta law. "
            "Raise alpha or calibrate on more cells."
        )
    law = stats.beta(kept, missed)
    title = "Coverage expected of textbook sets\non cells drawn like the calibration cells"
    with canvas(ax, show, size=(4, 2.4), title=title) as axes:
        grid = np.linspace(law.ppf(1e-5), law.isf(1e-5), 300)
        axes.fill_between(grid, law.pdf(grid), color=_PALE, linewidth=0)
        entries: list[tuple[Artist, str]] = [
            (Patch(color=_PALE), f"Beta({kept}, {missed}), for\n{n_calibration:,} calibration cells")
        ]
        if known is not None:
            n_cells, observed = len(known.rows), (known.pvalues > alpha).mean()
            spread = 5 * stats.betabinom.std(n_cells, kept, missed)
            hits = np.unique(np.linspace(-spread, spread, 300).round() + round(n_cells * law.mean()))
            hits = hits[(hits >= 0) & (hits <= n_cells)]
            density = n_cells * stats.betabinom.pmf(hits, n_cells, kept, missed)
            entries += [
                (axes.plot(hits / n_cells, density, color=GREY)[0], f"the same, measured on\n{n_cells:,} cells"),
                (axes.axvline(observed, color=RED), f"observed, {observed:.1%}"),
            ]
        entries.append((axes.axvline(1 - alpha, **_TARGET), f"target, {percent(1 - alpha)}"))
        axes.set(
            xlabel="Cells whose set holds their true type", ylabel="Density over calibration draws", ylim=(0, None)
        )
        axes.xaxis.set_major_formatter(percent)
        axes.set_xticks(
            [tick for tick in axes.get_xticks() if axes.get_xlim()[0] <= tick <= min(1, axes.get_xlim()[1])]
        )
        side_legend(axes, entries)
    return axes
