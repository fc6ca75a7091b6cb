"""The stages in order, for one cohort: the cells of a query that have the same genes and a like depth."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from .._arrays import Array
from .._inputs import join
from .._model import Settings
from .._random import stream
from .._shift import FEWEST_CELLS, Samples, survey_query
from .._trust import Doublets, Signs, measure_signs, unseen_log_odds
from .._tuned import TUNED
from ._match import MatchedReference
from ._predictor import CohortPredictor
from ._sample import Screen, oddest

_KNOWN_CELLS = 3000  # training cells that novelty is judged against
_FEWEST_GENES = 30  # on fewer, any shifted cells resemble some type by chance


class CohortFit(NamedTuple):
    """`moved`, `gain` and `temperature` describe the correction on average, whether or not the predictor applies it."""

    reference: MatchedReference
    predictor: CohortPredictor
    moved: float = 0
    gain: float = 1
    temperature: float = 1
    resemblance: float = 1
    dissent: float = 0
    signs: Signs | None = None
    is_foreign: bool = False


def fit_cohort(
    reference: MatchedReference, sample: Screen, screen: Screen, others: Array, columns: Array, settings: Settings
) -> CohortFit:
    """Fit the correction and the tests of trust on the sample. `others` are the screen's other usable rows."""
    trained, distances, n_cells = reference.classifier, reference.distances, len(sample.batches)
    if not n_cells:
        as_one = Samples(np.zeros((len(distances), 2), np.intp), 1)
        return CohortFit(reference, CohortPredictor(trained, trained.space.for_columns(columns), as_one))

    values, batches = sample.values, sample.batches
    if len(others) and trained.space.total:
        odd = screen[oddest(screen, others, values, trained)]
        values, batches = join([values, odd.values], 0), np.append(batches, odd.batches)
    depth, n_odd = sample.usual_depth(reference.depth_ratio), len(batches) - n_cells
    survey = survey_query(trained, values, batches, len(distances), depth, settings.seed, n_odd)

    # The guarantee over held-out donors needs the query to be treated as they were.
    is_free = settings.integration != "none" and not reference.calibration.held_out_donors
    correction, space = survey.correction, survey.space.for_columns(columns)
    applied = correction if is_free and distances.any() and n_cells >= FEWEST_CELLS else None
    predictor = CohortPredictor(trained, space, survey.samples, survey.neighbourhoods, applied)
    by_sample = correction.moved, correction.gains, correction.temperatures
    moved, gain, temperature = (float(each[survey.codes].mean()) for each in by_sample)
    fit = CohortFit(reference, predictor, moved, gain, temperature, survey.resemblance, survey.dissent)
    if reference.known is None:
        return fit

    # Rare types are kept whole, so that each has a profile.
    labels = reference.known.labels
    order = np.argsort(stream(settings.seed, "known cells").random(len(labels)) * np.sqrt(np.bincount(labels))[labels])
    known = reference.known[np.sort(order[:_KNOWN_CELLS])]
    levels = survey.space.levels(known.values)[0]
    logits = trained.inverse_temperature * trained.gene_logit(survey.space.centred(levels)).clip(-50)
    signs = measure_signs(survey, survey.space.directions(levels), known.labels, logits)
    # Unseen cells can outnumber the type that they are taken for, whose own cells would then look like doublets.
    familiar = np.flatnonzero(expit(survey.links @ unseen_log_odds(signs, is_foreign=False)) < TUNED.suspect_from)
    top = survey.logits[familiar].argmax(axis=1)
    doublets = Doublets.of(survey.directions[familiar], top, logits.shape[1]) if trained.space.total else None
    is_scant = bool(trained.space.total) and len(trained.space.slots) < _FEWEST_GENES
    is_foreign = bool(distances.any()) and (survey.resemblance < TUNED.foreign_below or is_scant)
    predictor = replace(predictor, log_odds=unseen_log_odds(signs, is_foreign=is_foreign), doublets=doublets)
    return fit._replace(predictor=predictor, signs=signs, is_foreign=is_foreign)
