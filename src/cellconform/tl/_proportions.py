"""The composition of a query or of each of its samples."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .._inputs import group_rows
from .._messages import check_alpha, warn
from .._results import keys, novel_name, read, without_changed_types
from ..conformal import differ, estimated_shares, sampled_shares

_USUAL_ALPHA = 0.1


def proportions(
    adata: AnnData,
    *,
    groupby: str | None = None,
    label_key: str | None = None,
    alpha: float = _USUAL_ALPHA,
    level: int | None = None,
    counts: bool = False,
    key: str = "conformal",
) -> pd.DataFrame:
    """Estimate each label's share of the cells, with limits.

    With labels for a random sample of the cells, the limits are prediction-powered confidence intervals, which rely
    on the sample being random and not on the classifier being right. Without, they are an estimated range.
    Either way they concern the cells in `adata`, not the tissue that the cells were taken from.

    Parameters
    ----------
    adata
        Annotated cells.
    groupby
        Column of `.obs` with samples, each of which gets its own rows.
    label_key
        Column of `.obs` with true labels for cells drawn at random, and NaN for the rest. Cells picked by the review
        queue, or plainly not at random, count only for themselves. Labels that the reference lacks get rows too.
    alpha
        How often a label's limits may miss its share.
    level
        The level whose groups take the place of the labels, from 1 for the coarsest.
    counts
        Return the numbers of cells in a table of samples by types, as tests of composition take it. It needs `groupby`.
    key
        Prefix of the result.

    Returns
    -------
    The columns `label`, `estimate`, `lower`, `upper` and `kind`, after the `groupby` column if there is one.
    `kind` is "confidence interval", or "estimated range" where no random cell is labelled. In a range, cells with
    the status novel have a row of their own. With `counts`, a row for each sample and a column for each type.

    A known type can look novel under one condition, such as a stimulus. Its cells still count as that type, where
    this agrees better with its share in the other samples.

    Examples
    --------
    >>> import cellconform as cc
    >>> query = cc.datasets.toy(rng=1)
    >>> cc.tl.annotate(query, cc.datasets.toy(), label_key="cell_type")
    >>> query.obs["checked"] = query.obs["cell_type"].sample(frac=0.15, random_state=0)
    >>> table = cc.tl.proportions(query, label_key="checked")
    >>> list(table.columns), set(table["kind"])
    (['label', 'estimate', 'lower', 'upper', 'kind'], {'confidence interval'})
    """
    check_alpha(alpha)
    result = read(adata, key)
    if not adata.n_obs:
        raise ValueError("adata has no cells.")
    groups: dict = {None: np.arange(adata.n_obs)} if groupby is None else group_rows(adata, groupby)
    types, novel, blank = result.level(level), result.is_novel, result.marked(keys.BLANK)
    predicted = types.group_of[result.predicted]
    novel = without_changed_types(novel, predicted, list(groups.values())) if novel.any() else novel
    range_labels = [*types.names, *[novel_name(types.names)] * bool(novel.any())]
    if counts:
        if groupby is None or label_key is not None or alpha != _USUAL_ALPHA:
            raise ValueError("counts=True needs the samples as groupby. It has no limits, so no label_key or alpha.")
        codes = np.where(novel, len(types.names), predicted)
        table = [np.bincount(codes[rows[~blank[rows]]], minlength=len(range_labels)) for rows in groups.values()]
        return pd.DataFrame(table, index=pd.Index(list(map(str, groups)), name=groupby), columns=range_labels)

    truth, labels = (np.full(adata.n_obs, -1), []) if label_key is None else result.truth_at(label_key, types)
    sampled = result.sampled(truth >= 0)
    if label_key is not None and not sampled.any():
        raise ValueError(
            f".obs[{label_key!r}] has no randomly labelled cell (cells picked by the review queue do not count). "
            "Label a random sample, or leave out label_key for an estimated range."
        )

    evidence, unfamiliar = result.evidence, result.is_unfamiliar
    probabilities, pvalues = types.pool(result.probabilities, np.add), types.pool(result.pvalues, np.maximum)
    tables = []
    for group, rows in groups.items():
        if (drawn := sampled[rows]).any():
            if differ(evidence[rows[drawn]], evidence[rows[truth[rows] < 0]]):
                warn(f"The cells labelled in {label_key!r} are plainly no random sample, so the limits are wide.")
                drawn[:] = False
            shares = sampled_shares(probabilities[rows], truth[rows], drawn, n_labels=len(labels), alpha=alpha)
            names, kind = labels, keys.INTERVAL
        else:
            # Cells without counts carry the reference's proportions, which say nothing about this sample.
            with_data = rows[~blank[rows]]
            rows = with_data if len(with_data) else rows
            shares = estimated_shares(
                probabilities[rows], pvalues[rows], predicted[rows], novel[rows], unfamiliar[rows], alpha=alpha
            )
            names, kind = range_labels, keys.RANGE
        columns = {name: values[: len(names)] for name, values in shares._asdict().items()}
        tables.append(pd.DataFrame({"label": names, **columns, "kind": kind}))
        if groupby is not None:
            tables[-1].insert(0, "group" if groupby in tables[-1] else groupby, [group] * len(names))
    return pd.concat(tables, ignore_index=True)
