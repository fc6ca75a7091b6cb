"""A classifier and its calibration for the genes and the depth of a query's sample."""

from dataclasses import dataclass, replace

import numpy as np

from .._arrays import Array
from .._features import ReferenceCells, is_shallower, on_genes, read_rows
from .._inputs import GeneMatch, Values
from .._messages import logger
from .._model import Model
from .._random import stream
from .._shift import shift_distances
from ..classifiers import TrainedClassifier
from ..conformal import Calibration
from ._calibrate import calibrate
from ._donors import can_stand_for_a_query, has_enough_donors, hold_out_donors
from ._recipe import TrainingRecipe
from ._review import Reviewed, fit_with_reviewed
from ._sample import Screen


@dataclass(frozen=True, eq=False)
class MatchedReference:
    """`known` are the cells to judge novelty by, if it is judged. `distances` has the shift of each query batch."""

    classifier: TrainedClassifier
    calibration: Calibration
    known: ReferenceCells | None
    distances: Array
    depth_ratio: float | None
    thinned: bool = False
    whole: ReferenceCells | None = None  # all the model's cells, in order


def match_cells(
    model: Model,
    cells: ReferenceCells,
    match: GeneMatch,
    sample: Screen,
    query: Values,
    batches: Array,
    *,
    by_donor: bool,
    reviewed: Reviewed | None,
) -> MatchedReference:
    """The model's pretrained classifier if it serves this query, or else a new one from its `cells`."""
    settings, ready, recipe = model.settings, model.pretrained, TrainingRecipe.of(model, match.reference_columns)
    whole, exact_donors = cells, by_donor and has_enough_donors(cells)
    if exact_donors:
        cells = hold_out_donors(cells, settings.seed)
    ratio, thinned = None, False
    if query.is_expression:
        usual = cells.depth_quantiles()
        # The guarantee over donors needs one function for all of them, whatever their depths.
        ratio, thinned = _depth_ratio(sample, usual), not exact_donors and is_shallower(sample.depths, usual)
        cells = cells.thinned(usual, sample.depths, stream(settings.seed, "thinning")) if thinned else cells
    known = cells.training
    if thinned or by_donor or reviewed or (ready and not np.array_equal(ready.columns, match.reference_columns)):
        ready = None

    if reviewed:
        recipe = replace(recipe, n_labels=recipe.n_labels + len(reviewed.new_labels))
        labelled = on_genes(read_rows(query, reviewed.rows), match.query_columns)
        classifier = fit_with_reviewed(recipe, known, labelled, reviewed.accepted, batches[reviewed.rows], sample)
    else:
        classifier = ready.classifier if ready else recipe.fit(known)
    distances = _distances(classifier, sample, batches)

    # A batch that the classifier has not seen is the reference's nearest thing to a query that has shifted.
    is_free = settings.calibration_size is None and not settings.balance
    if model.study_of_batch is not None and not by_donor:
        by_study = replace(cells, batches=model.study_of_batch[cells.batches])
        cells = by_study if can_stand_for_a_query(by_study) else cells
    across = not exact_donors if by_donor else is_free and bool(distances.any()) and can_stand_for_a_query(cells)
    if ready and not across:
        return MatchedReference(classifier, ready.calibration, known, distances, ratio, whole=whole)
    untempered = recipe.fit(known) if ready else classifier
    calibrated = calibrate(untempered, cells, recipe, across_batches=across, by_donor=by_donor)
    return MatchedReference(*calibrated, None if reviewed else known, distances, ratio, thinned, whole)


def match_parameters(model: Model, sample: Screen, batches: Array) -> MatchedReference:
    """The pretrained classifier of a model that was saved without cells."""
    ready = model.pretrained
    assert ready is not None
    ratio = None if ready.depths is None else _depth_ratio(sample, ready.depths)
    if ready.depths is not None and is_shallower(sample.depths, ready.depths):
        raise ValueError(
            f"The query has {ratio:.0%} of the reference's depth, and a model saved without cells cannot be refitted "
            "to its shallow cells. Use one saved with them."
        )
    logger.info("This model was saved without cells, so it cannot look for novel ones.")
    return MatchedReference(
        ready.classifier, ready.calibration, None, _distances(ready.classifier, sample, batches), ratio
    )


def _distances(trained: TrainedClassifier, sample: Screen, batches: Array) -> Array:
    return shift_distances(trained.profiles, trained.space(sample.values), sample.batches, int(batches.max()) + 1)


def _depth_ratio(sample: Screen, reference: Array) -> float | None:
    return float(np.median(sample.depths) / max(np.median(reference), 1e-9)) if len(sample.batches) else None
