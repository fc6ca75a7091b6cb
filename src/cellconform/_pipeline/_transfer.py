"""The way of a query through the stages."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array
from .._features import check_shared_embedding, depth_tiers
from .._garbage import uncollected
from .._inputs import GeneMatch, Values, match_genes
from .._model import Model
from .._tables import new_table
from .._trust import novel_cells
from ..classifiers import TrainedClassifier
from ..conformal import Calibration, Evidence, Moved, SetOptions, Sets, draw_sets
from ..ontology import Hierarchy
from ._cohort import CohortFit, fit_cohort
from ._cohorts import Cohort, find_cohorts
from ._findings import NovelGroups, diagnose, guard_settings, novel_groups, query_names
from ._maps import in_one_space, project
from ._match import match_cells, match_parameters
from ._predictor import ChunkPredictor, Predictions, gather
from ._pretrained import pretrained_columns
from ._review import Reviewed, no_less_settled, with_answers, with_familiarity
from ._sample import screen_query


class Annotation(NamedTuple):
    """All that is found for a query. `genes` are the query's names for the classifier's genes, "" for none."""

    evidence: Evidence
    calibration: Calibration
    moved: Moved
    sets: Sets
    novel: Array
    groups: NovelGroups
    embeddings: dict[str, Array]
    feature_weights: Array | None
    classifier: TrainedClassifier
    genes: list[str]
    diagnostics: dict[str, Any]


def transfer_labels(
    model: Model,
    query: Values,
    batches: Array,
    *,
    hierarchy: Hierarchy,
    options: SetOptions,
    novelty_fdr: float,
    reviewed: Reviewed | None,
) -> Annotation:
    """Fit each stage on a bounded sample of the query, pass once over all its cells, and draw their sets."""
    match = match_genes(model.genes, query.genes)
    if model.settings.use_rep is not None:
        check_shared_embedding(query, model.cells)

    def fitted(answers: Reviewed | None) -> tuple[list[CohortFit], ChunkPredictor]:
        return fit_query(model, match, query, batches, options.coverage == "donor", answers)

    def predicted(predictor: ChunkPredictor) -> Predictions:
        return gather(query.map_chunks(predictor), query.n_cells, new_table)

    fits, predictor = fitted(reviewed)
    if reviewed:
        judges, plain = fitted(None)
        predictor = replace(predictor, cohorts=list(map(no_less_settled, predictor.cohorts, plain.cohorts)))
        predictions = with_familiarity(predicted(predictor), predicted(plain), [fit.signs for fit in judges], reviewed)
    else:
        judges, predictions = fits, predicted(predictor)
    evidence = _evidence(predictions, predictor)
    evidence = with_answers(evidence, reviewed) if reviewed else evidence
    novel = np.zeros(query.n_cells, dtype=bool)
    if evidence.unseen is not None:
        novel = novel_cells(evidence.unseen * ~predictions.doublet, novelty_fdr)

    main = fits[0]
    genes = query_names(main.predictor.space, query.genes)[: main.predictor.space.n_genes]
    refitted = reviewed is not None or "" in genes or len(fits) > 1
    moved = guard_settings(fits, batches, refitted=refitted, cross_species=match.cross_species)
    moved = replace(moved, doubt=model.doubt)
    calibration, classifier = main.reference.calibration, main.reference.classifier
    sets = draw_sets(evidence, calibration, hierarchy, options, moved=moved, novel=novel, spread=query.matrix.spread)
    groups = novel_groups(judges, predictions, novel, query.genes)
    diagnostics = {"shared_genes": len(match.names), **diagnose(fits, batches, evidence)}
    places, weights = project(model, main, predictions), predictions.feature_weights
    return Annotation(
        evidence, calibration, moved, sets, novel, groups, places, weights, classifier, genes, diagnostics
    )


@uncollected()
def fit_query(
    model: Model, match: GeneMatch, query: Values, batches: Array, by_donor: bool, reviewed: Reviewed | None
) -> tuple[list[CohortFit], ChunkPredictor]:
    """A fit for each cohort of the query, and the function that applies them to its cells."""
    settings, first_of_batch, cuts = model.settings, np.zeros(batches.max() + 1, np.intp), [0.0]
    if model.cells is None:
        if by_donor or reviewed:
            option = "coverage='donor'" if by_donor else "reviewed_key"
            raise ValueError(f"{option} refits the model, which was saved without cells. Use one saved with them.")
        fits = [_fit_to_parameters(model, match, query, batches)]
    else:
        cells = model.cells.on_genes(match.reference_columns)
        depth = np.median(cells.depths)
        screen = screen_query(query, match.query_columns, len(match.names), batches, depth, settings.seed)
        cohorts, fits = [Cohort(cells, match, screen)], []
        if query.is_expression:
            cohorts, first_of_batch = find_cohorts(cohorts[0], len(first_of_batch))
        for cells, own, screen, _ in cohorts:
            sample, others = screen.split(np.median(cells.depths))
            reference = match_cells(model, cells, own, sample, query, batches, by_donor=by_donor, reviewed=reviewed)
            fits.append(fit_cohort(reference, sample, screen, others, own.query_columns, settings))
        fits, cuts = in_one_space(fits), [cohort.cut for cohort in cohorts]
    predictors, is_normalised = [fit.predictor for fit in fits], query.kind == "normalised"
    return fits, ChunkPredictor(predictors, np.array(cuts), first_of_batch, batches, is_normalised)


def _fit_to_parameters(model: Model, match: GeneMatch, query: Values, batches: Array) -> CohortFit:
    ready = model.pretrained
    assert ready is not None
    columns, depth = pretrained_columns(model, ready, match), 1 if ready.depths is None else np.median(ready.depths)
    screen = screen_query(query, columns, len(ready.classifier.space.slots), batches, depth, model.settings.seed)
    sample, others = screen.split(depth)
    return fit_cohort(match_parameters(model, sample, batches), sample, screen, others[:0], columns, model.settings)


def _evidence(predictions: Predictions, predictor: ChunkPredictor) -> Evidence:
    # A shallow cohort's cells are poor by the standard of the cohort that they were cut from.
    usual = np.array([cohort.samples.usual_depth for cohort in predictor.cohorts])
    standard = usual[np.arange(len(usual)) - np.roll(predictor.cuts > 0, 1)]
    _, poor = depth_tiers(predictions.depths * (usual / standard)[predictions.cohorts])
    unseen = None if predictions.unseen is None else predictions.unseen * ~poor
    return Evidence(
        predictions.probabilities,
        predictions.strangeness,
        blank=predictions.depths == 0,
        poor=poor,
        doublet=None if unseen is None else predictions.doublet & ~poor,
        unseen=unseen,
        strata=((2 * predictions.samples + poor) * len(usual) + predictions.cohorts).astype(np.int32),
    )
