"""Training on the query cells that an expert has labelled."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, most_probable, softmax
from .._features import ReferenceCells
from .._inputs import join
from .._shift import FEWEST_CELLS, HEAT_SIGNS, survey_query
from .._trust import Signs, answers_nearby
from ..classifiers import TrainedClassifier
from ..conformal import Evidence
from ._predictor import CohortPredictor, Predictions
from ._recipe import TrainingRecipe
from ._sample import Screen

MOST_REVIEWED = 20_000
_ROWS_AT_ONCE = 4096
_SUREST = 0.99  # of a cell's being unseen, which keeps the weight of its cluster's answers finite
_EMPHASIS = 3  # a labelled query cell tells more about the query than a reference cell does
_EMPHASISED = 60  # cells' worth; on many cells the extra weight would only undo the penalty


class Reviewed(NamedTuple):
    """Labelled cells of the query, and the labels that fit each one's answer. `new_labels` follow the reference's."""

    rows: Array
    accepted: Array
    new_labels: tuple[str, ...]


def fit_with_reviewed(
    recipe: TrainingRecipe, training: ReferenceCells, values: Any, accepted: Array, batches: Array, sample: Screen
) -> TrainedClassifier:
    """Train on reference cells and labelled query cells.

    The labelled cells are corrected first, or the classifier would learn the batch effect as a sign of the type.
    """
    labels, is_exact = accepted.argmax(axis=1), accepted.sum(axis=1) == 1
    like_the_largest = np.full(len(labels), np.bincount(training.batches).argmax())
    added = ReferenceCells(values, labels, like_the_largest, np.ones(len(labels)))
    space, scaled = recipe.space(_joined(training, added[np.flatnonzero(is_exact)]))
    own, extra, settings = scaled[np.arange(len(training))], space(values), recipe.settings
    first, mapping = recipe.train(space, own), None
    if settings.integration != "none" and len(sample.batches) >= FEWEST_CELLS:
        n_batches = max(batches.max(), sample.batches.max()) + 1
        survey = survey_query(first, sample.values, sample.batches, n_batches, sample.usual_depth(), settings.seed)
        batches, mapping = survey.samples(batches, space.levels(values)[1]), survey.correction.mapping
        extra = survey.correction.apply(extra, batches)
    # A broad answer, such as "T cell", trains the most probable label under it.
    added = replace(added, labels=most_probable(softmax(first.predict(extra, batches, mapping)[0].logits), accepted))
    emphasis = np.repeat([1.0, 1 + _EMPHASIS * min(_EMPHASISED / len(added), 1)], [len(own), len(added)])
    return recipe.train(space, _joined(own, replace(added, values=extra)), emphasis=emphasis)


def _joined(first: ReferenceCells, second: ReferenceCells) -> ReferenceCells:
    pairs = zip(vars(first).values(), vars(second).values(), strict=True)
    return ReferenceCells(*(join(pair, 0) for pair in pairs if pair[1] is not None))


def no_less_settled(trained: CohortPredictor, plain: CohortPredictor) -> CohortPredictor:
    """The predictor after training, with no more doubt about its correction than there was without the answers.

    New types were learned from corrected cells, so the correction seems to decide all their labels.
    """
    if trained.correction is None or plain.correction is None:
        return trained
    before, unsettled = np.zeros(len(trained.samples)), HEAT_SIGNS.index("unsettled")
    np.maximum.at(before, trained.samples.table, plain.correction.heat[plain.samples.table, unsettled])
    heat = trained.correction.heat.copy()
    heat[:, unsettled] = np.minimum(heat[:, unsettled], before)
    return replace(trained, correction=replace(trained.correction, heat=heat))


def with_familiarity(
    trained: Predictions, plain: Predictions, signs: list[Signs | None], reviewed: Reviewed
) -> Predictions:
    """The predictions after training, with the novelty of those without it, less what the answers explain.

    Labelled query cells have no batch effect, so beside them all the reference's types would look new.
    """
    if plain.unseen is None:
        return trained
    n_answers, probabilities = np.zeros(len(plain.unseen)), trained.probabilities
    is_new = np.arange(probabilities.shape[1]) >= plain.probabilities.shape[1]
    for number, own in enumerate(signs):
        if own is None:
            continue
        members, is_inside = np.flatnonzero(plain.cohorts == number), plain.cohorts[reviewed.rows] == number
        by_neighbourhood = answers_nearby(own, plain.nearest[reviewed.rows[is_inside]], reviewed.accepted[is_inside])
        for rows in np.array_split(members, len(members) // _ROWS_AT_ONCE + 1):
            nearby = by_neighbourhood[plain.nearest[rows]]
            # The classifier has too few cells of a new type to be sure of it, so the cluster's answers speak too.
            # They count for more as the odds rise that the cell is of none of the reference's types.
            known = 1 - np.minimum(plain.unseen[rows] * ~plain.doublet[rows], _SUREST)
            weighted = probabilities[rows] * (1 + nearby * is_new / known[:, None])
            probabilities[rows] = weighted / weighted.sum(axis=1, keepdims=True)
            n_answers[rows] = nearby[np.arange(len(rows)), weighted.argmax(axis=1)]
    unseen = plain.unseen * np.exp(-n_answers * ~plain.doublet, dtype=np.float32)
    return trained._replace(unseen=unseen, doublet=plain.doublet, nearest=plain.nearest)


def with_answers(evidence: Evidence, reviewed: Reviewed) -> Evidence:
    """The evidence with each reviewed cell's probability confined to the labels that fit the expert's answer."""
    rows, accepted, pinned = reviewed.rows, reviewed.accepted, np.zeros(len(evidence), dtype=bool)
    confined = np.maximum(evidence.probabilities[rows], 1e-12) * accepted
    evidence.probabilities[rows], pinned[rows] = confined / confined.sum(axis=1, keepdims=True), True
    if evidence.strangeness is not None:
        evidence.strangeness[rows] = np.where(accepted, 0, np.inf)
    for doubt in (evidence.blank, evidence.poor, evidence.doublet, evidence.unseen):
        if doubt is not None:
            doubt[rows] = 0
    return replace(evidence, pinned=pinned)
