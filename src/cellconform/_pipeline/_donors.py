"""Calibration on whole donors that the classifier has not seen."""

from dataclasses import replace

import numpy as np

from .._arrays import Array
from .._features import ReferenceCells
from .._random import stream

# Nine held-out donors are exact at alpha = 0.1, but only with the largest score as the threshold.
_FEWEST_HELD_OUT = 10
_FEWEST_TRAINING = 3
_MOST_REFITS = 5
_ENOUGH_TO_LEARN = 50  # cells of a type


def has_enough_donors(cells: ReferenceCells) -> bool:
    """Whether enough donors can be held out for a guarantee, with some left to train on."""
    n_donors = len(np.unique(cells.batches))
    if n_donors < 2:
        raise ValueError("coverage='donor' needs a reference with two or more donors. Name their column as batch_key.")
    return n_donors >= _FEWEST_HELD_OUT + _FEWEST_TRAINING


def hold_out_donors(cells: ReferenceCells, seed: int) -> ReferenceCells:
    """A new split, in which two thirds of the donors give the calibration cells and the others are trained on."""
    donors = stream(seed, "held-out donors").permutation(np.unique(cells.batches))
    held = np.isin(cells.batches, donors[: max(_FEWEST_HELD_OUT, 2 * len(donors) // 3)])
    resplit = replace(cells, sample_weights=np.where(held, 0, np.maximum(cells.sample_weights, 1)))
    return resplit[np.flatnonzero(~held | _in_own_proportions(cells, seed))]


def batch_folds(cells: ReferenceCells, seed: int, enough: int | None) -> tuple[list[Array], list[Array]]:
    """Groups of whole batches to hold out in turn, until `enough` cells are scored, and the cells of each to score.

    Those are in the reference's proportions, and of types that the other batches have. Where batches filled in each
    other's genes, half of the circles are scored and only the other half train.
    """
    sizes = np.bincount(cells.batches)
    group_of = np.empty(len(sizes), np.intp)
    group_of[np.argsort(sizes, kind="stable")] = np.arange(len(sizes)) % _MOST_REFITS
    usual, folds, scored = _in_own_proportions(cells, seed), [], list[Array]()
    is_withheld = np.zeros(len(cells), dtype=bool) if cells.circles is None else cells.circles % 2 == 1
    usual &= is_withheld | (cells.circles is None)
    for group in range(_MOST_REFITS):
        inside = group_of[cells.batches] == group
        known = np.unique(cells.labels[~inside & ~is_withheld])
        if len(known) > 1 and len(rows := np.flatnonzero(inside & usual & np.isin(cells.labels, known))):
            folds.append(np.flatnonzero(inside | is_withheld))
            scored.append(rows)
        if enough is not None and sum(map(len, scored)) >= enough:
            break
    if not folds:
        raise ValueError("No two of the reference's batches have a type in common. Is batch_key the column of donors?")
    return folds, scored


def can_stand_for_a_query(cells: ReferenceCells) -> bool:
    """Whether a held-out batch shows how a new one fares: the others can teach the types of most cells.

    They can with half as many cells of the type, or with enough, however large the batch is.
    """
    pairs = cells.batches * np.intp(cells.labels.max() + 1) + cells.labels
    own = np.bincount(pairs)[pairs]
    shared = np.bincount(cells.labels)[cells.labels] - own >= np.minimum(own / 2, _ENOUGH_TO_LEARN)
    return len(np.unique(cells.batches)) >= _FEWEST_TRAINING and bool(shared.mean() > 0.75)


def _in_own_proportions(cells: ReferenceCells, seed: int) -> Array:
    """Marks as many cells as can be had in the reference's proportions, which the cap on training cells distorts."""
    chance = cells.sample_weights / cells.sample_weights.max()
    return (cells.sample_weights == 0) | (stream(seed, "donor cells").random(len(cells)) < chance)
