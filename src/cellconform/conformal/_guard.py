"""The guard of ``shift="auto"``: sets are at least as wide as the model's own doubt about the query demands."""

from dataclasses import dataclass

import numpy as np

from .._arrays import fit_inverse_temperature, softmax
from .._tuned import TUNED
from ._curve import Curve, Curves, Higher
from ._losses import Drops
from ._types import Calibration, Codes, Evidence, Floats, Mask

_MOST_STRATA = 200  # beyond these, the smallest are guarded as one
_NOTABLE_SHARE = 0.03
_CLASSWISE_MARGIN = 1.2  # one type's misses are harder to foresee than those of all together


@dataclass(frozen=True)
class Moved:
    """What the classifier found out about the query's distance from the reference.

    Attributes
    ----------
    inflation
        How many times more often than it expects the model's top label is taken to be wrong.
    temperature
        How much flatter than the model's the true probabilities are taken to be.
    floor
        The least p-value of any label, for a query that means nothing to the model.
    adapted
        Whether the classifier was adapted to the query, which makes coverage an estimate.
    shifted
        Whether the query was found to differ from the reference, adapted to or not.
    doubt
        Why coverage is only estimated for any query, if the reference itself gives a reason.
    caveats
        Sentences to add to the guarantee.
    """

    inflation: float = 1.0
    temperature: float = 1.0
    floor: float = 0.0
    adapted: bool = False
    shifted: bool = False
    caveats: tuple[str, ...] = ()
    doubt: str | None = None


def sharpness(calibration: Calibration, moved: Moved) -> float:
    """The power to which the guard raises probabilities, to allow for overconfidence and for the shift.

    The guard only enlarges sets, so it may learn from the calibration cells without harm to their guarantee.
    """
    known = calibration[np.flatnonzero(calibration.truth >= 0)]
    return (
        min(fit_inverse_temperature(known.evidence.log_probabilities, known.truth, mistakes=0)[0], 1)
        / moved.temperature
    )


def beliefs(cells: Evidence, power: float) -> Floats:
    """Where the guard takes the truth to be."""
    return softmax(power * cells.log_probabilities)


def strata(query: Evidence) -> list[Codes | None]:
    """The rows that are guarded together, the largest familiar group first. None stands for all.

    Unfamiliar cells go apart: their doubt must not widen the others' sets, and they may yet be of known types.
    """
    groups = np.zeros(len(query), np.int32) if query.strata is None else 2 * query.strata
    groups = groups if query.unseen is None else groups + (query.unseen >= TUNED.suspect_from)
    if not len(query) or not np.ptp(groups):
        return [None]
    kinds, sizes = np.unique(groups, return_counts=True)
    ranks = np.minimum(np.lexsort((-sizes, kinds % 2)).argsort(), _MOST_STRATA - 1)
    rank = ranks.astype(np.int16)[kinds.searchsorted(groups)]  # numpy sorts narrow integers without comparing them
    return list(np.split(np.argsort(rank, kind="stable"), np.bincount(rank).cumsum()[:-1]))


def margin(inflation: float, sizes: Floats) -> Floats:
    """The factor on the expected misses of sets of these mean sizes.

    The errors that a model cannot foresee are mostly between close types, which larger sets hold already.
    """
    return 1 + (inflation - 1) / sizes


def guard(
    curves: list[Curve], expected: Drops, n_cells: float, moved: Moved, calibration: Calibration, separate: Mask | None
) -> Curves:
    """Raise `curves` to the inflated rate of misses that the model expects on `n_cells` of the query.

    `expected` holds the sample's scores and the probability that the truth is at each. The labels marked
    `separate` are guarded one by one.
    """

    def misses(scores: Floats, mass: Floats, total: float) -> Curve:
        knots, values = Curve.of_tail(scores, mass, total=total)
        sizes = np.append(entries.searchsorted(knots), entries.size) / len(expected.scores)
        inflated = margin(moved.inflation, np.maximum(sizes, 1)) * values
        return Curve(knots, np.clip(inflated, moved.floor, 1)).rounded_up()

    entries = np.sort(expected.scores, axis=None)
    # The labels that are not separate all have one curve.
    common = curves[0 if separate is None else separate.argmin()]
    pooled = common.maximum(misses(expected.scores, expected.sizes, n_cells))
    if separate is None:
        return [pooled]
    # A type that the query lacks has a little mass on every cell. Covering most of that would put it in every
    # set, so its misses are measured against no fewer cells than it would have in the reference, or than a type
    # must have to be worth the cost if it is too rare to calibrate.
    shares = calibration.counts / len(calibration)
    least = n_cells * np.where(separate, shares, np.maximum(shares, _NOTABLE_SHARE))
    # Some classifiers give a rare type far more mass than it has cells. That excess is no sign of its presence.
    earned = (calibration.counts + 1) / (calibration.evidence.probabilities.sum(axis=0) + 1)
    masses = expected.sizes * np.where(separate, 1, np.minimum(earned, 1))
    totals = np.maximum(masses.sum(axis=0), least) / _CLASSWISE_MARGIN
    own = (misses(expected.scores[:, y], masses[:, y], total) for y, total in enumerate(totals))
    return [
        curve.maximum(guarded) if alone else Higher(pooled, guarded)
        for curve, guarded, alone in zip(curves, own, separate, strict=True)
    ]
