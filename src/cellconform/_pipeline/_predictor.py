"""The one function that is applied to every chunk of a query."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from .._arrays import Array, softmax
from .._features import GeneSpace, as_molecules
from .._shift import Correction, Neighbourhoods, Samples
from .._sparse import products
from .._trust import DOUBLET_SIGNS, Doublets, with_doublets
from .._tuned import TUNED
from ..classifiers import Output, TrainedClassifier


class Predictions(NamedTuple):
    """All that is computed from cells' expression. `depths` are relative to the cohort's usual one, 0 for none."""

    probabilities: Array
    strangeness: Array | None
    feature_weights: Array | None
    embedded: Array
    depths: Array
    samples: Array
    unseen: Array | None
    doublet: Array
    nearest: Array
    cohorts: Array


class Readings(NamedTuple):
    """What the tuned constants are applied to. `views` are logits, and `links` lead to the neighbourhoods."""

    output: Output
    embedded: Array
    depths: Array
    samples: Array
    views: list[Array]
    links: Any
    doublet_signs: Array | None


@dataclass(frozen=True, eq=False)
class CohortPredictor:
    """Predicts the cells of one cohort. `space` is for the columns of their matrix.

    `log_odds` has each neighbourhood's of being unseen. `basis` leads to the embedding of the query's main cohort.
    """

    classifier: TrainedClassifier
    space: GeneSpace
    samples: Samples
    neighbourhoods: Neighbourhoods | None = None
    correction: Correction | None = None
    log_odds: Array | None = None
    doublets: Doublets | None = None
    basis: Array | None = None

    def read(self, block: Any, batches: Array) -> Readings:
        """Scale, correct and classify some cells, and place them among the query's."""
        levels, depths = self.space.levels(block)
        cells, samples, correction = self.space.centred(levels), self.samples(batches, depths), self.correction
        if correction:
            cells = correction.apply(cells, samples)
        pairs = [(cells, table) for table in self.classifier.tables]
        if self.neighbourhoods:
            directions = self.space.directions(levels)
            pairs.append((directions, self.neighbourhoods.axes))
        multiplied, mapping = products(*pairs), correction.mapping if correction else None
        output, embedded = self.classifier.predict(cells, samples, mapping, multiplied[:2])
        views, links, doublet_signs = [output.logits], None, None
        if self.neighbourhoods:
            scores = multiplied[2] - self.neighbourhoods.origin
            links = self.neighbourhoods.links(scores)
            views = correction.views(output.logits, samples, scores, links) if correction else views
            doublet_signs = self.doublets.signs(directions, output.logits.argmax(axis=1)) if self.doublets else None
        return Readings(output, embedded, depths / self.samples.usual_depth, samples, views, links, doublet_signs)

    def __call__(self, block: Any, batches: Array, cohort: int) -> Predictions:
        output, embedded, depths, samples, views, links, doublet_signs = self.read(block, batches)
        logits = self.correction.blend(views, samples) if self.correction else views[0]
        unseen = doublet = np.zeros(len(depths))
        if self.log_odds is not None:
            unseen = expit(links @ self.log_odds)
        if doublet_signs is not None:
            doublet = expit(TUNED.doublet_intercept + doublet_signs @ TUNED.group("doublet_", DOUBLET_SIGNS))
        probabilities = softmax(logits.astype(np.float64))
        probabilities[depths == 0] = self.classifier.profiles.shares
        either, is_doublet = with_doublets(unseen, doublet)
        nearest = (
            np.zeros(len(depths), np.int16) if links is None else links.indices[links.indptr[:-1]].astype(np.int16)
        )
        embedded = embedded if self.basis is None else embedded @ self.basis
        return Predictions(
            probabilities,
            *output[1:],
            embedded,
            depths,
            samples,
            None if self.log_odds is None else either,
            is_doublet,
            nearest,
            np.full(len(depths), cohort, np.int8),
        )


@dataclass(frozen=True, eq=False)
class ChunkPredictor:
    """Predicts any chunk of a matrix, in memory or on a worker. `batches` has a code for each row of the matrix.

    `first_of_batch` is each batch's cohort. Its cells that are shallower than that cohort's `cut` go to the next.
    """

    cohorts: list[CohortPredictor]
    cuts: Array
    first_of_batch: Array
    batches: Array
    is_normalised: bool

    def __call__(self, block: Any, start: int) -> Predictions:
        block, n_cells = as_molecules(block) if self.is_normalised else block, block.shape[0]
        return gather(self._pieces(block, self.batches[start : start + n_cells]), n_cells)

    def _pieces(self, block: Any, batches: Array) -> Iterable[tuple[Array, Predictions]]:
        cohorts = self.first_of_batch[batches]
        for number, predict in enumerate(self.cohorts):
            if self.cuts[number]:
                cohorts += (cohorts == number) & (predict.space.depths(block) < self.cuts[number])
            rows = np.flatnonzero(cohorts == number)
            if len(rows):
                yield rows, predict(block if len(rows) == len(batches) else block[rows], batches[rows], number)


def gather(parts: Iterable[tuple[Any, Predictions]], n_cells: int, zeros: Callable[..., Any] = np.zeros) -> Predictions:
    """Join predictions, each given with its rows or its first row, without holding them twice."""
    whole: list[Any] = []
    for rows, part in parts:
        whole = whole or [None if a is None else zeros((n_cells, *a.shape[1:]), a.dtype) for a in part]
        rows = rows if np.ndim(rows) else slice(rows, rows + len(part.depths))
        for target, values in zip(whole, part, strict=True):
            if target is not None:
                target[rows] = values
    return Predictions(*whole)
