"""Which cells are confident: those with one label, nothing amiss, and few enough errors among them."""

from enum import IntEnum

import numpy as np

from .._tables import per_row
from .._threads import in_threads
from .._tuned import TUNED
from ._guard import Moved, beliefs
from ._types import Calibration, Codes, Evidence, Floats, Mask

_CHUNK_ROWS = 16_384


class Reason(IntEnum):
    """Why a cell is not confident. Of several, the last counts."""

    NONE = 0
    CLOSE_CALL = 1
    SEVERAL_LABELS = 2
    NO_LABEL_FITS = 3
    UNFAMILIAR = 4
    UNLIKE_THE_REFERENCE = 5
    DOUBLET = 6
    FEW_COUNTS = 7


def judge(
    query: Evidence,
    sizes: Codes,
    novel: Mask | None,
    calibration: Calibration,
    calibration_sets: Mask,
    alpha: float,
    *,
    moved: Moved,
    power: float | None,
) -> tuple[Codes, float]:
    """Each cell's `Reason`, and the estimated share of errors among those that have none.

    `sizes` are those of the query's sets. `power` is the guard's, and None without one.
    Calibration cells set a limit unless the guard knows better.
    """
    reasons = _reasons(query, sizes, novel)
    error = np.nan
    if power is None or not (moved.shifted or moved.adapted):
        # Cells set aside for their own sake are no trial of the rule, on either side.
        known = _reasons(calibration.evidence, calibration_sets.sum(axis=1), None)
        wrong = (known == Reason.NONE) & (calibration_sets.argmax(axis=1) != calibration.truth)
        tried = (reasons < Reason.UNFAMILIAR) & ~query.any_of(query.pinned, query.checked)
        doubt, known_doubt = (_doubt(cells) for cells in (query, calibration.evidence))
        candidates = doubt[tried & (reasons == Reason.NONE)]
        n_tried, n_known = np.count_nonzero(tried), np.count_nonzero(known < Reason.UNFAMILIAR)
        limit = selection_limit(candidates, int(n_tried), known_doubt[wrong], int(n_known), alpha)
        reasons[(reasons == Reason.NONE) & (doubt > limit)] = Reason.CLOSE_CALL
        kept = (known == Reason.NONE) & (known_doubt <= limit)
        error = float(wrong[kept].mean()) if kept.any() else np.nan
    if power is not None:
        rows = np.flatnonzero((reasons == Reason.NONE) & ~query.any_of(query.pinned))
        # Cells that look familiar are more often unseen in a query that plainly has unseen ones.
        prior = 0 if query.unseen is None else unseen_share(query) / (query.unseen.mean() + 1e-12)
        parts = np.array_split(rows, len(rows) // _CHUNK_ROWS + 1)
        risk = np.concatenate(list(in_threads(lambda part: _risk(query[part], power, prior), parts)))
        dropped = _beyond_budget(
            risk, np.zeros(len(rows), np.intp) if query.strata is None else query.strata[rows], alpha
        )
        reasons[rows[dropped]] = Reason.CLOSE_CALL
        error = float(risk[~dropped].mean()) if not dropped.all() else np.nan
    reasons[query.any_of(query.pinned) & (reasons == Reason.CLOSE_CALL)] = Reason.NONE
    return reasons, error


def unseen_share(query: Evidence) -> float:
    """The estimated share of cells that are unseen or doublets. The faint doubt that hangs over all is left out."""
    return 0.0 if query.unseen is None else float(np.mean(query.unseen * (query.unseen >= TUNED.suspect_from)))


def selection_limit(doubts: Floats, n_cells: int, wrong: Floats, n_calibration: int, alpha: float) -> float:
    """The most doubt that a confident cell may have: conformal p-values, then Benjamini and Hochberg's rule.

    `doubts` are those of the candidates among `n_cells`, and `wrong` those of the calibration cells that would be
    confident and wrong.
    """
    doubts = np.sort(doubts)
    pvalues = (1 + np.searchsorted(np.sort(wrong), doubts, side="right")) / (1 + n_calibration)
    return float(doubts[pvalues * n_cells <= alpha * np.arange(1, len(doubts) + 1)].max(initial=-np.inf))


def _doubt(cells: Evidence) -> Floats:
    return 1 - per_row(lambda block: block.max(axis=1), cells.probabilities)


def _reasons(cells: Evidence, sizes: Codes, novel: Mask | None) -> Codes:
    reasons = np.array([Reason.NO_LABEL_FITS, Reason.NONE, Reason.SEVERAL_LABELS], np.int8)[np.minimum(sizes, 2)]
    if cells.unseen is not None:
        reasons[cells.unseen >= TUNED.suspect_from] = Reason.UNFAMILIAR
    reasons[cells.any_of(novel)] = Reason.UNLIKE_THE_REFERENCE
    reasons[(reasons >= Reason.UNFAMILIAR) & cells.any_of(cells.doublet)] = Reason.DOUBLET
    reasons[cells.any_of(cells.blank, cells.poor)] = Reason.FEW_COUNTS
    return reasons


def _risk(cells: Evidence, power: float, prior: float) -> Floats:
    """The probability that the top label is wrong."""
    wrong = 1 - beliefs(cells, power).max(axis=1)
    return wrong if cells.unseen is None else wrong + (1 - wrong) * prior * cells.unseen


def _beyond_budget(risk: Floats, strata: Codes, alpha: float) -> Mask:
    """The riskiest cells of each stratum, without which its mean risk is at most `alpha`."""
    over = np.flatnonzero((np.bincount(strata, risk - alpha) > 0)[strata])
    order = over[np.lexsort((risk[over], strata[over]))]
    spent = np.append(0, np.cumsum(risk[order] - alpha))
    dropped = np.zeros(len(risk), dtype=bool)
    dropped[order] = spent[1:] - spent[np.searchsorted(strata[order], strata[order])] > 0
    return dropped
