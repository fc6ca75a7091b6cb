"""The page's tables, as text ready to print."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._palette import INCONCLUSIVE_COLOR, NOVEL_COLOR, label_colors, label_order
from .._results import Result, keys, novel_groups
from ..ontology import GUESSED
from ..pl.for_report import Known

_MOST_ITEMS = 30
_SHOWN_BY_TYPE = ("calibration_counts", "calibration_coverage", "estimated_proportions")
DIAGNOSTIC_MEANINGS = {
    "n_calibration": "Labelled cells kept out of training, which set the thresholds.",
    "under_covered": "Types whose calibration cells are covered clearly less often than the target.",
    "too_rare": "Types with too few calibration cells for a threshold of their own.",
    "guard_widening": "Labels that the guard against shift added to the average set.",
    "shared_genes": "Genes present in both the reference and the query.",
    "genes_used": "Genes or features that the classifier reads.",
    "depth_matched": "Whether the reference was thinned to the query's depth and refitted.",
    "batch_corrected": "Whether a batch effect was removed from the query.",
    "harmony": "Whether Harmony corrected the reference's batches.",
    "shift": "How far the query lies from the reference, in spreads of one type; 0 if no shift shows.",
    "shift_sway": "The share of probability that removing the shift moves to other labels.",
    "shift_structure": "The size of the query's contrasts between types, where 1 is as in the reference.",
    "shift_markers": "How well the query's best cells resemble a reference type, from 0 to 1.",
    "cohorts": "Parts of the query with genes or a depth of their own, each of which was fitted separately.",
    "novelty_pvalues": "Whether novel cells were looked for.",
    "unseen_share": "The estimated share of cells that are doublets or of types that the reference lacks.",
    "coverage_basis": "Whether a theorem gives the rate of coverage.",
    "confident_error": "The estimated share of confident cells that are wrong.",
    "confident_error_basis": "Whether a theorem keeps that share under the chosen error rate.",
    "depth_ratio": "The query's median counts in a cell over the reference's.",
}


class Table(NamedTuple):
    """Rows of text, each with an optional colour for its first cell."""

    columns: list[str]
    rows: list[list[str]]
    colors: list[str]
    text_columns: tuple[int, ...] = (0,)


def by_type(
    result: Result, composition: pd.DataFrame, known: Known | None, markers: Mapping[str, Sequence[str]]
) -> Table:
    """A row for each row of `composition`, with the reference's labels in the hierarchy's order."""
    n_labels, status = len(result.labels), result.obs[keys.STATUS].to_numpy()
    predicted = result.predicted
    n_rows = len(composition)

    def means(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
        return pd.Series(values).groupby(codes).mean().reindex(range(n_rows)).to_numpy()

    def padded(values: Any) -> np.ndarray:
        return np.append(values, np.full(n_rows - n_labels, np.nan))

    kept = status != keys.NOVEL
    columns = {
        "Type": composition["label"].tolist(),
        **({"Markers": [", ".join(markers.get(label, ())) for label in composition["label"]]} if markers else {}),
        "Predicted cells": _formatted(padded(np.bincount(predicted[kept], minlength=n_labels)), ",.0f"),
        "Of them confident": _formatted(means(predicted[kept], status[kept] == keys.CONFIDENT), ".0%"),
        "Share": _formatted(composition["estimate"], ".1%"),
        "Limits": [
            "exact" if row.lower == row.upper else f"{row.lower:.1%} to {row.upper:.1%}"
            for row in composition.itertuples()
        ],
        "Test cells in the reference": _formatted(padded(result.diagnostics["calibration_counts"]), ",.0f"),
        "Of them covered": _formatted(padded(result.diagnostics["calibration_coverage"]), ".0%"),
    }
    if known is not None:
        columns["Known cells"] = _formatted(np.bincount(known.truth, minlength=n_rows), ",")
        columns["Of those covered"] = _formatted(means(known.truth, known.pvalues > result.options.alpha), ".0%")
    colors = label_colors(result.hierarchy)
    colors += [NOVEL_COLOR if known is None else INCONCLUSIVE_COLOR] * (n_rows - n_labels)
    order = [*label_order(result.hierarchy), *range(n_labels, n_rows)]
    rows = [[values[row] for values in columns.values()] for row in order]
    return Table(list(columns), rows, [colors[row] for row in order], (0, 1) if markers else (0,))


def groups(result: Result) -> Table:
    """Each label's group at each level, and its term."""
    hierarchy = result.hierarchy
    terms = hierarchy.term_table
    named = [
        f"{name} ({term}){'*' * (how in GUESSED)}" if name and term else term
        for term, name, how in zip(terms["term"], terms["name"], terms["matched_by"], strict=True)
    ]
    columns = {f"Level {number}": level for number, level in enumerate(hierarchy.levels[:-1], 1)}
    columns |= {"Label": hierarchy.labels} | ({"Term": tuple(named)} if any(named) else {})
    rows = [[values[code] for values in columns.values()] for code in label_order(hierarchy)]
    return Table(list(columns), rows, [], tuple(range(len(columns))))


def by_group(summary: pd.DataFrame) -> Table:
    """The table of `summarize`."""
    rows = [
        [str(row.Index), row.label, row.verdict, f"{row.support:.0%}", f"{row.n_cells:,}", row.votes]
        for row in summary.itertuples()
    ]
    return Table([str(summary.index.name), "Label", "Verdict", "Support", "Cells", "Votes"], rows, [], (0, 1, 2, 5))


def novel(result: Result) -> Table | None:
    """The groups of novel cells, if there are any."""
    rows = [[str(row.Index), f"{row.n_cells:,}", row.nearest, row.genes] for row in novel_groups(result).itertuples()]
    return (
        Table(["Group", "Cells", "Nearest known type", "Genes that set it apart"], rows, [], (0, 2, 3))
        if rows
        else None
    )


def facts(values: Mapping[str, Any], labels: Sequence[str], prefix: str = "") -> list[tuple[str, str]]:
    """Name and value of each entry, whatever it holds. Nested entries get rows of their own."""
    rows = []
    for name, value in values.items():
        if isinstance(value, Mapping) and not set(value) <= set(labels):
            rows += facts(value, labels, f"{prefix}{name}: ")
        elif value is not None and name not in _SHOWN_BY_TYPE:
            rows.append((f"{prefix}{name}", _text(value, labels)))
    return rows


def _text(value: Any, labels: Sequence[str]) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, numbers.Integral):
        return f"{value:,}"
    if isinstance(value, numbers.Real):
        return f"{value:,.0f}" if abs(float(value)) >= 1000 else f"{value:.3g}"
    if isinstance(value, Mapping):
        items = [f"{name} {_text(item, labels)}" for name, item in value.items()]
    elif np.ndim(value) == 0:
        return str(value)
    elif np.ndim(value) > 1:
        return f"a table of {' by '.join(map(str, np.shape(value)))}"
    elif len(value) == len(labels) and np.asarray(value).dtype.kind in "fiu":
        return _text(dict(zip(labels, value, strict=True)), labels)
    else:
        items = [_text(item, labels) for item in value]
    rest = [f"and {len(items) - _MOST_ITEMS:,} more"] * (len(items) > _MOST_ITEMS)
    return "; ".join(items[:_MOST_ITEMS] + rest) or "none"


def _formatted(values: Any, spec: str) -> list[str]:
    return ["\N{EN DASH}" if np.isnan(value) else format(value, spec) for value in values]
