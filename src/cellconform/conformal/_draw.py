"""From a classifier's output to p-values, whatever the method and the calibration."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from .._messages import listing, warn
from .._random import sample_rows, stream
from .._tables import new_table, put_rows
from .._threads import Mapper, in_threads
from ._calibrate import Weighting, weigh
from ._confident import judge, unseen_share
from ._curve import Curves, look_up
from ._guarantee import describe, describe_confident, under_covered, why_estimated
from ._guard import Moved, beliefs, guard, sharpness, strata
from ._losses import Drops, Loss, choose_loss, miscoverage
from ._options import SetOptions, Unsaved
from ._scores import Score, choose_score, flat_score
from ._types import Calibration, Codes, Evidence, Floats, Mask, Sets

if TYPE_CHECKING:
    from ..ontology import Hierarchy

_CHUNK_ROWS = 4096
_SAMPLE_ROWS = 5000


def draw_sets(
    query: Evidence,
    calibration: Calibration,
    hierarchy: Hierarchy,
    options: SetOptions,
    *,
    moved: Moved | None = None,
    novel: Mask | None = None,
    spread: Mapper = in_threads,
) -> Sets:
    """Calibrate the score of `options.method` and give every query cell its p-values.

    `novel` marks flagged cells, and `spread` runs the work on chunks of cells wherever it should run.
    """
    _check(calibration, options)
    moved, alpha, truth, counts = moved or Moved(), options.alpha, calibration.truth, calibration.counts
    labels = np.array(hierarchy.labels, dtype=object)
    informative = query.informative
    sample = query[informative[sample_rows(len(informative), _SAMPLE_ROWS, stream(options.seed, "query sample"))]]
    weightings, shares = weigh(query, sample, calibration, options, options.shares(hierarchy.labels))
    separate = weightings[0].separate

    score, loss = choose_score(options, hierarchy, query), choose_loss(options, hierarchy)
    labelled = calibration.evidence[:]
    labelled_scores = score(labelled)
    drops = loss(labelled_scores, truth)
    calibrated = [weighting.curves(drops, truth) for weighting in weightings]
    pvalues_of = partial(_pvalues, score, options.method != "flat" or options.shift == "auto")

    def guarded(rows: Codes, power: float) -> tuple[Curves, float]:
        """The curves for some rows, and how many labels they add to those cells' sets."""
        cells = query[rows[sample_rows(len(rows), _SAMPLE_ROWS, stream(options.seed, "query sample"))]]
        if not len(cells):
            return calibrated[0], 0
        scores = score(cells)
        expected = _expected_drops(beliefs(cells, power), scores, loss, options.seed)
        raised = guard(calibrated[0], expected, len(cells), moved, calibration, separate)
        before, after = (np.count_nonzero(pvalues_of(cells, scores, c) > alpha) for c in (calibrated[0], raised))
        return raised, (after - before) / len(cells) * len(rows)

    parts, power = [weighting.rows for weighting in weightings], None
    if options.shift == "auto":
        parts, power = strata(query), sharpness(calibration, moved)
    usable = ~query.any_of(query.blank, query.pinned)
    added, part_thresholds = np.zeros(len(parts)), np.empty((len(parts), len(labels)))
    labelled_sets = np.empty(labelled_scores.shape, bool)

    def curves_of(number: int) -> Curves:
        """A part's curves. Guarded ones are too long to keep for all parts, so what they imply is noted here."""
        using: Curves
        if power is None:
            using = calibrated[number]
        else:
            part = parts[number]
            using, added[number] = guarded(informative if part is None else part[usable[part]], power)
        part_thresholds[number] = _thresholds([using], alpha, len(labels)) + score.is_mass
        if number == 0:
            labelled_sets[:] = pvalues_of(labelled, labelled_scores, using) > alpha
        return using

    def draw(job: tuple[slice | Codes, Evidence, Curves]) -> tuple[slice | Codes, Floats, Codes]:
        rows, chunk, using = job
        found = pvalues_of(chunk, score(chunk, using), using)
        return rows, found, np.count_nonzero(found > alpha, axis=1)

    pvalues, sizes = new_table(query.probabilities.shape, np.float64), np.zeros(len(query), np.intp)
    curves = (map if score.in_order or callable(options.loss) else in_threads)(curves_of, range(len(parts)))
    jobs = ((*chunk, using) for part, using in zip(parts, curves, strict=True) for chunk in _chunks(query, part))
    for rows, found, found_sizes in (map if score.in_order else spread)(draw, jobs):
        put_rows(pvalues, rows, found)
        sizes[rows] = found_sizes
    widening, thresholds = float(added.sum()) / max(len(informative), 1), part_thresholds.max(axis=0)

    reasons, error = judge(query, sizes, novel, calibration, labelled_sets, alpha, moved=moved, power=power)
    covered = labelled_sets[np.arange(len(truth)), truth]
    hits = np.bincount(truth[covered & (truth >= 0)], minlength=len(labels))
    too_rare = labels[counts < options.fewest_cells].tolist()
    limits = _thresholds(calibrated, alpha, len(labels))
    _warn_if_saturated(limits, score, labels, calibration, options)
    diagnostics = {
        "n_calibration": len(truth),
        "calibration_counts": counts,
        "calibration_coverage": np.where(counts > 0, hits / np.maximum(counts, 1), np.nan),
        "under_covered": labels[under_covered(hits, counts, alpha)].tolist() if options.loss is None else [],
        "too_rare": too_rare,
        "estimated_proportions": shares,
        "guard_widening": widening,
        "confident_error": error,
        "unseen_share": None if query.unseen is None else unseen_share(query),
    }
    unreachable = bool(separate is None and (truth < 0).any() and np.isposinf(limits).all())
    # Calibration cells from the query itself include its novel cells, as misses.
    novel_share = float(novel.mean()) if novel is not None and novel.any() and not calibration.from_query else 0.0
    doubt = why_estimated(sample, calibration, weightings[0].weights, options, moved, novel_share)
    guarantee = describe(calibration, options, moved, doubt, novel_share, too_rare=too_rare, unreachable=unreachable)
    diagnostics["coverage_basis"] = "none" if unreachable else "estimated" if doubt else "guaranteed"
    # The theorem needs one threshold for all cells, and calibration cells that were screened as the query's were.
    is_plain = options.shift == "none" and options.coverage == "marginal" and options.loss is None
    is_exact = is_plain and not doubt and (calibration.from_query or query.unseen is None)
    diagnostics["confident_error_basis"] = "guaranteed" if is_exact else "estimated"
    guarantee += "" if unreachable else describe_confident(error, alpha, is_exact=is_exact)
    confidence, credibility = _confidence_and_credibility(query, calibration, weightings)
    return Sets(pvalues, confidence, credibility, reasons, thresholds, diagnostics, guarantee)


def _pvalues(score: Score, keep_top: bool, chunk: Evidence, scores: Floats, using: Curves) -> Floats:
    pvalues = score.pvalues(using, scores, chunk.probabilities.argmax(axis=1), keep_top=keep_top)
    if chunk.blank is not None:
        pvalues[chunk.blank] = 1
    if chunk.pinned is not None:
        pvalues[chunk.pinned] = chunk.probabilities[chunk.pinned] > 0
    return pvalues


def _check(calibration: Calibration, options: SetOptions) -> None:
    for name in ("method", "loss"):
        if isinstance(getattr(options, name), Unsaved):
            raise ValueError(f"The sets were drawn with your own {name}, which a result cannot store. Pass {name}=.")
    if not (calibration.truth >= 0).any():
        raise ValueError("No calibration cell has one of the classifier's labels, so there is nothing to calibrate on.")
    if calibration.from_query and (options.shift != "none" or options.coverage == "donor"):
        raise ValueError(
            "These sets are calibrated on the query's own cells, so there is no shift to correct. "
            "Use shift='none', with coverage='marginal' or 'classwise'."
        )


def _chunks(query: Evidence, among: Codes | None) -> Iterator[tuple[slice | Codes, Evidence]]:
    for start in range(0, len(query if among is None else among), _CHUNK_ROWS):
        part = slice(start, start + _CHUNK_ROWS)
        rows = part if among is None else among[part]
        yield rows, query[rows]


def _expected_drops(believed: Floats, scores: Floats, loss: Loss, seed: int) -> Drops:
    """Where the losses of unlabelled cells fall, if the `believed` probabilities are right."""
    if loss is miscoverage:
        return Drops(scores, believed)
    # The exact expectation of another loss is quadratic in the labels, so each cell draws one truth.
    draws = stream(seed, "expected loss").random((len(believed), 1))
    return loss(scores, (believed.cumsum(axis=1)[:, :-1] <= draws).sum(axis=1))


def _confidence_and_credibility(
    query: Evidence, calibration: Calibration, weightings: Sequence[Weighting]
) -> tuple[Floats, Floats]:
    flat = flat_score(query)
    drops = miscoverage(flat(calibration.evidence[:]), calibration.truth)

    def two_largest(curves: Curves, job: tuple[slice | Codes, Evidence]) -> tuple[slice | Codes, Floats]:
        rows, scores = job[0], flat(job[1])
        if len(curves) == 1:
            return rows, look_up(curves, np.sort(scores, axis=1)[:, :2])
        return rows, np.sort(look_up(curves, scores), axis=1)[:, :-3:-1]

    largest = np.empty((len(query), 2))
    for weighting in weightings:
        curves = weighting.curves(drops, calibration.truth)
        for rows, found in in_threads(partial(two_largest, curves), _chunks(query, weighting.rows)):
            largest[rows] = found
    return 1 - largest[:, 1], largest[:, 0].copy()


def _thresholds(curves: Sequence[Curves], alpha: float, n_labels: int) -> Floats:
    """Each label's threshold, the largest over the folds."""
    return np.max([[curve.threshold(alpha) for curve in fold] for fold in curves], axis=0) + np.zeros(n_labels)


def _warn_if_saturated(
    thresholds: Floats, score: Score, labels: np.ndarray, calibration: Calibration, options: SetOptions
) -> None:
    saturated: Mask = thresholds >= (0 if score.is_mass else np.finfo(np.float64).max)
    if not saturated.any():
        return
    if len(calibration) < options.fewest_cells:
        cause = f"it takes {options.fewest_cells:,} calibration cells to rule one out, and there are {len(calibration)}"
        cause += "; raise alpha, or give more (calibration_size)"
    elif np.isfinite(thresholds[saturated]).all():
        cause = "too many calibration cells give their true label no probability at all (is the classifier penalised?)"
    elif (calibration.truth < 0).any():
        cause = f"{np.sum(calibration.truth < 0):,} calibration cells have a label that the reference lacks"
        cause += "; to learn those types instead, annotate again with their column as reviewed_key"
    else:
        cause = "too few calibration cells stand for the types that the query may have"
    held = "all labels" if saturated.all() else listing(labels[saturated])
    warn(f"At alpha={options.alpha:g} the threshold is saturated and every set holds {held}: {cause}.")
