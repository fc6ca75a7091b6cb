"""A classifier's temperature and calibration, from reference cells that it, or its like, was not trained on."""

from dataclasses import replace

import numpy as np

from .._arrays import Array, fit_inverse_temperature, softmax
from .._features import ReferenceCells
from .._random import stream
from .._threads import in_threads
from ..classifiers import N_FOLDS, Output, TrainedClassifier, stratified_folds
from ..conformal import Calibration, Evidence
from ._donors import batch_folds
from ._recipe import TrainingRecipe

_ENOUGH_TO_CALIBRATE = 1500
_ENOUGH_FOR_A_TEMPERATURE = 300


def calibrate(
    trained: TrainedClassifier, cells: ReferenceCells, recipe: TrainingRecipe, *, across_batches: bool, by_donor: bool
) -> tuple[TrainedClassifier, Calibration]:
    """Calibrate on whole batches if asked, or else on the held-out cells, or by cross-validation if there are none.

    With `by_donor`, every batch counts and keeps its code.
    """
    settings, held = recipe.settings, cells.calibration
    rng = stream(settings.seed, "folds")
    if across_batches or not len(held):
        everyone = replace(cells, sample_weights=np.maximum(cells.sample_weights, 1))
        if across_batches:
            folds, scored = batch_folds(cells, settings.seed, None if by_donor else _ENOUGH_TO_CALIBRATE)
        else:
            folds = scored = _folds(cells, rng, _ENOUGH_TO_CALIBRATE)
        held = cells[np.concatenate(scored)]
        output, blank = _out_of_fold(everyone, folds, scored, recipe)
        tuning = output.logits, held.labels
    elif settings.calibration_size is None and len(held) >= N_FOLDS * _ENOUGH_FOR_A_TEMPERATURE and not by_donor:
        is_tuning = rng.permutation(len(held)) < len(held) // N_FOLDS
        spare, held = held[np.flatnonzero(is_tuning)], held[np.flatnonzero(~is_tuning)]
        (output, blank), tuning = _score(trained, held), (_score(trained, spare)[0].logits, spare.labels)
    else:
        training = cells.training
        folds = _folds(training, rng, _ENOUGH_FOR_A_TEMPERATURE)
        output, blank = _score(trained, held)
        tuning = _out_of_fold(training, folds, folds, recipe)[0].logits, training.labels[np.concatenate(folds)]

    factor = fit_inverse_temperature(*tuning)[0]
    probabilities = softmax(factor * output.logits.astype(np.float64))
    probabilities[blank] = trained.profiles.shares
    calibration = Calibration(
        Evidence(probabilities, output.strangeness, blank),
        held.labels,
        held.batches if by_donor else None,
        held_out_donors=by_donor and not across_batches,
        cross_validated=across_batches or bool(cells.sample_weights.all()),
    )
    return replace(trained, inverse_temperature=factor), calibration


def _folds(cells: ReferenceCells, rng: np.random.Generator, enough: int) -> list[Array]:
    """Fifths of the cells, as few as make up `enough`: their circles, if they have any."""
    if cells.circles is None:
        return stratified_folds(cells.labels, rng, enough)
    has_peers = np.bincount(cells.labels)[cells.labels] > 1
    folds = [np.flatnonzero(has_peers & (cells.circles == circle)) for circle in np.unique(cells.circles[has_peers])]
    return folds[: np.searchsorted(np.cumsum([len(fold) for fold in folds]), enough) + 1]


def _score(trained: TrainedClassifier, cells: ReferenceCells) -> tuple[Output, Array]:
    """The classifier's output, and which cells have no counts on its genes."""
    levels, depths = trained.space.levels(cells.values)
    return trained.predict(trained.space.centred(levels), np.zeros(len(cells), np.intp))[0], depths == 0


def _out_of_fold(
    cells: ReferenceCells, folds: list[Array], scored: list[Array], recipe: TrainingRecipe
) -> tuple[Output, Array]:
    """Score some cells of each fold with a classifier that chose its genes, and was trained, without that fold."""

    def without(fold: int) -> tuple[Output, Array]:
        others = cells[np.delete(np.arange(len(cells)), folds[fold])]
        return _score(recipe.fit(others, embed=False), cells[scored[fold]])

    outputs, blanks = zip(*in_threads(without, range(len(folds))), strict=True)
    strangeness = None if outputs[0].strangeness is None else np.vstack([output.strangeness for output in outputs])
    return Output(np.vstack([output.logits for output in outputs]), strangeness), np.concatenate(blanks)
