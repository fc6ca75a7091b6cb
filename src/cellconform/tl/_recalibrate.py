"""Calibrating on labelled cells of the query itself."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike

from .._inputs import read_column
from .._results import keys, read
from ._labelled import calibration_on
from ._update_sets import changed, redraw


def recalibrate(
    query: AnnData,
    label_key: str,
    *,
    alpha: float | None = None,
    method: str | Callable[..., ArrayLike] | None = None,
    max_terms: int | str | None = None,
    coverage: str | None = None,
    key: str = "conformal",
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Draw new sets for every cell, calibrated on a random sample of the query that has been labelled.

    If the labelled cells were picked at random, coverage is guaranteed for the other cells however the query differs
    from the reference, so no guard is applied. So is the share of wrong cells among the confident ones.
    Probabilities, predictions and novelty stay as they are.

    Parameters
    ----------
    query
        Annotated cells.
    label_key
        The column of `query.obs` with the true labels of the sample, and NaN for the other cells. A broader or
        finer name is related to the reference's labels as in :func:`evaluate`, and any other counts as a miss. Cells
        that were labelled because the review queue picked them are not random, and are left out.
    alpha
        The share of cells whose set may miss their true label. By default it stays as it was.
    method
        The shape of the sets, as in :func:`prediction_sets`. By default it stays as it was.
    max_terms
        For ``method="ontology"``, the number of terms that a set may join. By default it stays as it was.
    coverage
        `"marginal"` or `"classwise"`. By default classwise sets stay classwise, and others become marginal.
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
    >>> query = cc.datasets.toy(shift=1.0, rng=1)
    >>> cc.tl.annotate(query, cc.datasets.toy(), label_key="cell_type")
    >>> query.obs["checked"] = query.obs["cell_type"].sample(100, random_state=0)
    >>> cc.tl.recalibrate(query, "checked")
    >>> query.uns["conformal"]["guarantee"]
    'Guaranteed if the 100 labelled cells are a random sample of the query, ...'
    """
    result = read(query, key)
    kept = "classwise" if result.options.coverage == "classwise" else "marginal"
    options = replace(result.options, shift="none", proportions=None, folds=2, coverage=kept)
    options = changed(options, alpha=alpha, method=method, max_terms=max_terms, coverage=coverage)
    labelled = read_column(query.obs, label_key, "label_key")[1] >= 0
    rows = np.flatnonzero(result.sampled(labelled))
    n_reviewed = labelled.sum() - len(rows)
    left_out = f" Left out {n_reviewed:,} that the review queue picked, which are not random." if n_reviewed else ""
    calibration = calibration_on(query, label_key, rows, result.evidence, result.hierarchy, options, left_out)
    # If the queue's labels were left out, no calibration cell stands for its cells that still have none.
    queued = result.reviewed & ~result.marked(keys.PINNED)
    is_random = bool(queued[rows].any() or not (queued & labelled).any() or labelled[queued].all())
    calibration = replace(calibration, is_random=is_random)
    return redraw(
        query, result, options, calibration=calibration, moved=None, key=key_added, copy=copy, checked=labelled
    )
