"""Sets for the probabilities of any classifier."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from .._inputs import read_batches, read_column, spell
from .._messages import listing, logger
from .._random import RngLike, as_seed
from .._results import check_writable, destination, read, summary, write
from ..conformal import Calibration, Evidence, Floats, SetOptions, draw_sets
from ..ontology import build_hierarchy
from ._labelled import calibration_on

# Rounding for a text file, or float32, leaves sums this close to 1. Rescaling those rows would only break ties.
_ROUNDING = 1e-6


def prediction_sets(
    adata: AnnData,
    probabilities: pd.DataFrame,
    *,
    label_key: str | None = None,
    calibration_probabilities: pd.DataFrame | None = None,
    calibration_labels: ArrayLike | None = None,
    calibration_donors: ArrayLike | None = None,
    ontology: Any = "cl",
    terms: Any = None,
    alpha: float = 0.1,
    method: str | Callable[..., ArrayLike] = "ontology",
    max_terms: int | str = "auto",
    coverage: str = "marginal",
    shift: str = "none",
    proportions: Mapping[str, float] | pd.Series | None = None,
    folds: int = 2,
    loss: str | pd.DataFrame | Callable[..., float] | None = None,
    key_added: str = "conformal",
    copy: bool = False,
    rng: RngLike = 0,
) -> AnnData | None:
    """Turn another classifier's probabilities into label sets.

    Parameters
    ----------
    adata
        The query cells. It needs no `X`.
    probabilities
        A row for each cell and a column for each label. Rows are matched by name if the index holds the
        `obs_names`, and by position if it holds row numbers. Rows that do not sum to 1 are rescaled.
    label_key
        The column of `adata.obs` with the true labels of about 100 random cells, and NaN for the others. Coverage then
        holds however the query differs from the classifier's training data. The labels are read as in
        :func:`recalibrate`.
    calibration_probabilities
        In place of `label_key`: the probabilities of other labelled cells, which the classifier was not trained on.
        The columns may be in any order.
    calibration_labels
        The true label of each calibration cell. Cells without one are left out, and a label that is not among the
        columns counts as a miss.
    calibration_donors
        The donor of each calibration cell, for ``coverage="donor"``. The classifier must have seen none of them.
    ontology
        `"cl"` for the Cell Ontology, `"learned"` to group the labels that the classifier confuses, an OBO file, a
        `networkx.DiGraph` from parent to child, or a `parent,child` table or its path.
    terms
        Each label's term: a mapping, a `label,term` table or its path, or the output of `cc.ontology.match`.
    alpha
        The share of cells whose set may miss their true label.
    method
        `"ontology"`, `"climb"`, `"flat"`, `"aps"`, `"step"` or `"rank"`, or a function from an array of
        probabilities and the hierarchy to an array of scores, low for plausible labels.
    max_terms
        For ``method="ontology"``, the number of terms that a set may join. `"auto"` is two, but any number
        with over 20 labels or where no group of labels has a name.
    coverage
        `"marginal"` for cells on average, `"classwise"` for each type, or `"donor"` for a new donor.
    shift
        `"none"`, `"resample"` or `"weighted"` to correct for other proportions of types, or `"auto"` to widen the
        sets until the classifier's own probabilities expect no more than `alpha` of misses.
    proportions
        The query's true share of each label, if known, for `"resample"` and `"weighted"`.
    folds
        For ``shift="resample"``, the number of parts into which the query is split.
    loss
        Keep the mean of this loss, rather than the share of misses, under `alpha`: `"distance"` in the hierarchy, a
        table of true labels by set members, or a function of the true label and the set.
    key_added
        The prefix of every key written.
    copy
        Whether to write to a copy and return it.
    rng
        A seed or generator.

    Returns
    -------
    The copy, or `None`. The result has the same keys as that of `annotate`, apart from novelty.

    Examples
    --------
    >>> import anndata, pandas as pd
    >>> import cellconform as cc
    >>> labels = ["B cell", "T cell", "monocyte"]
    >>> held_out = pd.DataFrame([[0.8, 0.1, 0.1]] * 8 + [[0.6, 0.3, 0.1]] * 2, columns=labels)
    >>> cells = anndata.AnnData(obs=pd.DataFrame(index=["sure", "torn"]))
    >>> cc.tl.prediction_sets(
    ...     cells,
    ...     pd.DataFrame([[0.9, 0.1, 0.0], [0.5, 0.4, 0.1]], columns=labels),
    ...     calibration_probabilities=held_out,
    ...     calibration_labels=["B cell"] * 8 + ["T cell"] * 2,
    ... )
    >>> cells.obs["conformal_label"].tolist()
    ['B cell', 'lymphocyte']
    """
    check_writable(adata, key_added, copy=copy)
    options = SetOptions(alpha, method, coverage, shift, max_terms, proportions, loss, folds, as_seed(rng))
    labels = _labels_of(probabilities, "probabilities")
    evidence = _evidence(_in_order(probabilities, adata.obs_names, "probabilities"), labels, "probabilities")
    held_out = calibration_probabilities, calibration_labels, calibration_donors
    _check_one_calibration(label_key, held_out, options)
    # The query's own labels must not shape the hierarchy that they calibrate, so its top labels stand in for them.
    top = evidence.probabilities.argmax(axis=1)
    calibration = _calibration(*held_out, labels) if label_key is None else Calibration(evidence, top)
    hierarchy = build_hierarchy(
        labels, ontology=ontology, terms=terms, profiles=_profiles(calibration), sizes=calibration.counts
    )
    if label_key is not None:
        labelled = read_column(adata.obs, label_key, "label_key")[1] >= 0
        calibration = calibration_on(adata, label_key, np.flatnonzero(labelled), evidence, hierarchy, options)
        evidence = replace(evidence, checked=labelled)
    sets = draw_sets(evidence, calibration, hierarchy, options)
    adata = destination(adata, copy=copy)
    write(adata, key_added, evidence=evidence, calibration=calibration, hierarchy=hierarchy, options=options, sets=sets)
    logger.info(summary(read(adata, key_added)))
    return adata if copy else None


def _check_one_calibration(label_key: str | None, held_out: tuple[Any, Any, Any], options: SetOptions) -> None:
    given = [part is not None for part in held_out]
    if not all(given[:2]) if label_key is None else any(given):
        raise ValueError(
            "Give either label_key, a column of .obs that labels about 100 random cells, or both "
            "calibration_probabilities and calibration_labels."
        )
    if label_key is not None and (options.coverage == "donor" or options.corrects_label_shift):
        option = "coverage='donor'" if options.coverage == "donor" else f"shift={options.shift!r}"
        raise ValueError(f"{option} has no use with label_key, whose cells are from the query itself. Leave it out.")


def _labels_of(table: pd.DataFrame, name: str) -> list[str]:
    if not isinstance(table, pd.DataFrame):
        raise ValueError(f"{name} must be a DataFrame with the labels as columns, not a {type(table).__name__}.")
    labels = [spell(column) for column in table.columns]
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise ValueError(f"{name} has several columns for {listing(repeated)}. Add them up, or rename them.")
    if len(labels) < 2:
        raise ValueError(f"{name} needs a column for each of two or more labels, and has {listing(labels)}.")
    return labels


def _in_order(rows: Any, names: pd.Index, name: str) -> Any:
    """The rows of a table or series in the order of the cells `names`. Unnamed rows go by position."""
    if len(rows) != len(names):
        raise ValueError(f"{name} has {len(rows):,} rows for {len(names):,} cells. Give one for each cell.")
    index, own = rows.index.astype(str), names.astype(str)
    if index.equals(own):
        return rows
    places = index.get_indexer(own) if index.is_unique and own.is_unique else np.array([-1])
    alike = (places >= 0).all()
    numbered = [pd.api.types.is_integer_dtype(side) for side in (rows.index, names)]
    default = [side.equals(pd.RangeIndex(len(names))) for side in (rows.index, names)]
    if alike and not any(default):
        return rows.iloc[places]
    # Shuffled row numbers beside the default ones may be positions or leftovers, and guessing could mismatch every row.
    in_order = any(default) or (numbered[0] and rows.index.is_monotonic_increasing)
    if in_order and not (alike and all(numbered)):
        return rows
    raise ValueError(
        f"The rows of {name} ({listing(index[:3])}) cannot be matched to the cells ({listing(own[:3])}). "
        "If they are in the same order, call .reset_index(drop=True) on the tables; if not, .sort_index()."
    )


def _evidence(table: pd.DataFrame, labels: Sequence[str], name: str) -> Evidence:
    own = _labels_of(table, name)
    if different := sorted(set(own) ^ set(labels)):
        raise ValueError(f"Both tables of probabilities need the same columns, but only one has {listing(different)}.")
    try:
        values = table.iloc[:, pd.Index(own).get_indexer(labels)].to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold only numbers, one column for each label: {error}.") from None
    values = np.array(values, order="C")
    if (bad := ~np.isfinite(values) | (values < 0)).any():
        row, column = divmod(int(bad.argmax()), len(labels))
        raise ValueError(
            f"{name} has {bad.sum():,} negative, NaN or infinite values, the first in row {str(table.index[row])!r} "
            f"under {labels[column]!r}. Pass probabilities, not logits or scores."
        )
    totals = values.sum(axis=1)
    blank = totals == 0
    if (off := (np.abs(totals - 1) > _ROUNDING) & ~blank).any():
        values[off] /= totals[off, None]
        logger.info(f"Renormalised {off.sum():,} rows of {name} that did not sum to 1.")
    values[blank] = 1 / len(labels)
    return Evidence(values, blank=blank if blank.any() else None)


def _calibration(table: Any, truth: Any, donors: Any, labels: Sequence[str]) -> Calibration:
    evidence = _evidence(table, labels, "calibration_probabilities")

    def column(values: Any, name: str) -> pd.DataFrame:
        if not pd.api.types.is_list_like(values) or getattr(values, "ndim", 1) != 1:
            raise ValueError(f"{name} must list one value for each row of calibration_probabilities.")
        names = table.index if isinstance(values, pd.Series) else pd.RangeIndex(len(table))
        return _in_order(pd.Series(values), names, name).to_frame(name)

    found, codes = read_column(column(truth, "calibration_labels"), "calibration_labels", "The column")
    places = pd.Index(labels, dtype=object).get_indexer(found)
    if not (places >= 0).any():
        raise ValueError(f"calibration_labels ({listing(found)}) has none of the columns' labels ({listing(labels)}).")
    if unknown := [label for label, place in zip(found, places, strict=True) if place < 0]:
        logger.info(f"Calibration cells labelled {listing(unknown)} count as misses: no column has that label.")
    if n_unlabelled := np.count_nonzero(codes < 0):
        logger.info(f"Left out {n_unlabelled:,} calibration cells with no label.")
    if donors is not None:
        donors = read_batches(column(donors, "calibration_donors"), "calibration_donors")
    return Calibration(evidence, places[codes], donors, held_out_donors=donors is not None)[np.flatnonzero(codes >= 0)]


def _profiles(calibration: Calibration) -> Floats:
    """Each label's mean probabilities, with one sure cell added so that a label without cells has a profile too."""
    known = calibration.truth >= 0
    sums = np.eye(len(calibration.counts))
    np.add.at(sums, calibration.truth[known], calibration.evidence.probabilities[known])
    return sums / sums.sum(axis=1, keepdims=True)
