"""Drawing the sets again from what a result stores."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from .._messages import logger
from .._results import Result, check_writable, destination, keys, read, summary, write
from ..conformal import Calibration, Mask, Moved, SetOptions, draw_sets


def update_sets(
    adata: AnnData,
    *,
    alpha: float | None = None,
    method: str | Callable[..., ArrayLike] | None = None,
    max_terms: int | str | None = None,
    coverage: str | None = None,
    shift: str | None = None,
    proportions: Mapping[str, float] | pd.Series | None = None,
    folds: int | None = None,
    loss: str | pd.DataFrame | Callable[..., float] | None = None,
    key: str = "conformal",
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Draw the sets again with other options, without refitting. An option left at `None` stays as it was.

    The guard and the corrections for label shift are estimated from the cells that `adata` has now.

    Parameters
    ----------
    adata
        Annotated cells.
    alpha
        The share of cells whose set may miss their true label.
    method
        The shape of the sets, as in :func:`prediction_sets`.
    max_terms
        For ``method="ontology"``, the number of terms that a set may join.
    coverage
        `"marginal"`, `"classwise"`, or `"donor"` if the calibration cells came from held-out donors.
    shift
        `"auto"`, `"none"`, `"resample"` or `"weighted"`. Giving it forgets earlier `proportions` and `folds`.
    proportions
        The query's true share of each label, for `"resample"` and `"weighted"`.
    folds
        For ``shift="resample"``, the number of parts into which the query is split.
    loss
        A loss to control, as in :func:`prediction_sets`. `"miscoverage"` goes back to the share of misses.
    key
        The `key_added` of the result.
    key_added
        Where to write the new result. By default it replaces the old one.
    copy
        Whether to write to a copy and return it.

    Returns
    -------
    The copy, or `None`.

    Examples
    --------
    >>> import cellconform as cc
    >>> query = cc.datasets.toy(rng=1)
    >>> cc.tl.annotate(query, cc.datasets.toy(), label_key="cell_type")
    >>> cc.tl.update_sets(query, alpha=0.05, key_added="strict")
    >>> bool((query.obs["strict_size"] >= query.obs["conformal_size"]).all())
    True
    """
    result = read(adata, key)
    options = result.options if shift is None else replace(result.options, proportions=None, folds=2)
    options = changed(
        options,
        alpha=alpha,
        method=method,
        max_terms=max_terms,
        coverage=coverage,
        shift=shift,
        proportions=proportions,
        folds=folds,
        loss=loss,
    )
    return redraw(adata, result, options, calibration=result.calibration, moved=result.moved, key=key_added, copy=copy)


def changed(options: SetOptions, **changes: Any) -> SetOptions:
    """`options` with those changes that are not None."""
    return replace(options, **{name: value for name, value in changes.items() if value is not None})


def redraw(
    adata: AnnData,
    result: Result,
    options: SetOptions,
    *,
    calibration: Calibration,
    moved: Moved | None,
    key: str | None,
    copy: bool,
    checked: Mask | None = None,
) -> AnnData | None:
    """Write new sets under `key`, or in place of `result`, and carry the rest of it over.

    `checked` marks the cells of `adata` that are the calibration cells.
    """
    key = result.key if key is None else key
    check_writable(adata, key, copy=copy)
    evidence, reviewed = result.evidence, result.reviewed
    evidence = evidence if checked is None else replace(evidence, checked=checked)
    sets = draw_sets(evidence, calibration, result.hierarchy, options, moved=moved, novel=result.is_novel)
    if copy or key != result.key:
        evidence = evidence[np.arange(len(evidence))]  # Two results must not share their arrays.
    adata = destination(adata, copy=copy)
    write(
        adata,
        key,
        evidence=evidence,
        calibration=calibration,
        hierarchy=result.hierarchy,
        options=options,
        sets=sets,
        moved=moved,
        novelty=result.novelty,
        embeddings=result.embeddings,
        params=result.params,
        diagnostics=result.diagnostics,
        extra_obsm=result.extra_obsm,
        extra_uns=result.extra,
    )
    if reviewed.any():
        adata.obs[keys.prefixed(key, keys.REVIEWED)] = reviewed
    logger.info(summary(read(adata, key), since=result))
    return adata if copy else None
