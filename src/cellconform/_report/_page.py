"""Gather a result's tables, figures and words, and write the page."""

import base64
import io
from collections.abc import Callable, Iterator
from functools import partial
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2
import matplotlib.pyplot as plt
import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .. import __version__, pl, tl
from .._files import PathLike, check_replaceable, replacing
from .._inputs import group_rows
from .._messages import listing
from .._results import Result, keys, read
from ..pl.for_report import MOST_PANELS, MOST_ROWS, STATUS_COLORS, default_basis, is_spatial, known_cells
from . import _tables
from ._findings import findings, trust
from ._methods import methods

_DOTS_PER_INCH, _PIXELS_PER_INCH = 170, 108


class _Picture(NamedTuple):
    png: str
    width: int
    caption: str


def report(
    adata: AnnData,
    path: PathLike,
    *,
    label_key: str | None = None,
    groupby: str | None = None,
    basis: str | None = None,
    title: str = "Cell-type annotation",
    key: str = "conformal",
) -> None:
    """Write one self-contained HTML page about a result, for a collaborator to read offline.

    It opens with the types that were found and how far to trust them. A table with each type's markers, figures,
    diagnostics and a methods paragraph with citations follow. The page holds no scripts and no cell names.

    Parameters
    ----------
    adata
        Annotated cells.
    path
        The file to write. An existing page is replaced once the new one is complete, and any other file never.
    label_key
        Column of `.obs` with true labels for all cells or a random sample (NaN for the rest).
        Adds observed coverage, confusion and confidence intervals for the composition.
    groupby
        Column of `.obs` with clusters or samples. Adds a label and a composition for each.
    basis
        Key of `.obsm` to draw the cells on. By default a usual one is chosen, or the cells are laid out.
    title
        The page's heading.
    key
        Prefix of the result.

    Examples
    --------
    >>> import cellconform as cc
    >>> query = cc.datasets.toy(rng=1)
    >>> cc.tl.annotate(query, cc.datasets.toy(), label_key="cell_type")
    >>> cc.report(query, "report.html", groupby="donor")
    """
    result = read(adata, key)
    check_replaceable(path, "a report", ".html", b"<!DOCTYPE html")
    with replacing(path) as scratch:
        composition = tl.proportions(adata, label_key=label_key, key=key)
        known = None if label_key is None else known_cells(result, label_key)
        observed = None if known is None else (len(known.rows), (known.pvalues > result.options.alpha).mean())
        markers = tl.explain(adata, key=key) if keys.GENES in result.extra else {}
        groups = None if groupby is None else tl.summarize(adata, groupby, key=key)
        drawn_groupby = groupby if groups is not None and len(groups) <= MOST_ROWS else None
        figures = _figures(adata, result, label_key, drawn_groupby, basis)
        statuses = result.obs[keys.STATUS].value_counts(normalize=True)
        paragraph, references = methods(result, sampled=label_key is not None)
        template = (files(__package__) / "page.html").read_text(encoding="utf-8")
        page = jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True).render(
            title=title,
            version=__version__,
            n_cells=adata.n_obs,
            result=result,
            statuses=[
                (name, statuses.get(name, 0), STATUS_COLORS[name], text) for name, text in keys.STATUS_MEANINGS.items()
            ],
            observed=observed,
            lacking=listing(known.lacking) if known and known.lacking else None,
            found=findings(result),
            trust=trust(result),
            pictures=[_picture(partial(draw, key=key, show=False), caption) for draw, caption in figures],
            by_type=_tables.by_type(result, composition, known, markers),
            groups=_tables.groups(result),
            novel=_tables.novel(result),
            limits=composition["kind"].iloc[0],
            by_group=None if groups is None else _tables.by_group(groups),
            diagnostics=_tables.facts(result.diagnostics, result.labels),
            meanings=_tables.DIAGNOSTIC_MEANINGS,
            settings=_tables.facts({**result.params, "hierarchy": result.hierarchy.source}, result.labels),
            paragraph=paragraph,
            references=references,
        )
        scratch.write_text(page, encoding="utf-8")


def _figures(
    adata: AnnData, result: Result, label_key: str | None, groupby: str | None, basis: str | None
) -> Iterator[tuple[Callable[..., Axes], str]]:
    caption = "Each cell, named as precisely as the data allow. Related types share a hue; broader names are paler."
    yield partial(pl.embedding, adata, basis, groupby=_sections(adata, result, basis)), caption
    yield partial(pl.proportions, adata, label_key=label_key), "Each type's share of these cells."
    yield partial(pl.set_sizes, adata), "How many labels remain possible for each cell. Fewer is more informative."
    yield partial(pl.ontology, adata), "How the types are related, with the mean probability of each."
    if groupby is not None:
        yield (
            partial(pl.proportions, adata, groupby=groupby, label_key=label_key),
            f"The composition of each {groupby}.",
        )
    if label_key is not None:
        yield partial(pl.coverage, adata, label_key), "How often the set holds the known label, for each type."
        caption = "Above the diagonal the sets are cautious; below the band they miss more often than intended."
        if result.options.loss is not None:
            caption = "The sets control a loss, so their coverage has no target."
        yield partial(pl.coverage, adata, label_key, kind="alpha"), caption
        yield partial(pl.confusion, adata, label_key), "Which types are taken for which, in percent of each row."
    if keys.FEATURE_WEIGHTS in result.extra_obsm:
        yield partial(pl.feature_weights, adata), "Which groups of features decided each cell's neighbours."


def _sections(adata: AnnData, result: Result, basis: str | None) -> str | None:
    """The column of samples, if the map is of tissue sections, which would otherwise lie on top of each other."""
    column = result.params.get("query_batch_key", "")
    if column not in adata.obs.columns or not is_spatial(basis or default_basis(adata, result.key) or ""):
        return None
    return column if 1 < len(group_rows(adata, column)) <= MOST_PANELS else None


def _picture(draw: Callable[[], Any], caption: str) -> _Picture:
    with plt.style.context("default"), plt.ioff():
        figure = np.ravel(draw())[0].figure
        assert isinstance(figure, Figure)
        plt.close(figure)
        figure.savefig(png := io.BytesIO(), format="png", dpi=_DOTS_PER_INCH, metadata={"Software": None})
    return _Picture(base64.b64encode(png.getvalue()).decode(), round(figure.get_figwidth() * _PIXELS_PER_INCH), caption)
