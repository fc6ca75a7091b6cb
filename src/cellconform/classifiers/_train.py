"""Training any classifier, beside the logit on genes that finds offsets and marker genes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._features import BatchMapping, Embedding, GeneSpace, ReferenceCells, TypeProfiles, fit_embedding
from .._random import stream
from .._sparse import Rows, products
from .._threads import side_by_side
from .._tuned import TUNED
from ._choice import ClassifierChoice
from ._linear import Linear, best_penalty, fit_logit, stratified_folds
from ._protocol import Classifier, Output, TrainingSet, Views

_ENOUGH_FOR_A_PENALTY = 300


@dataclass(frozen=True, eq=False)
class TrainedClassifier:
    """The chosen classifier, as `head`, with the features that it was trained on."""

    space: GeneSpace
    profiles: TypeProfiles
    embedding: Embedding
    gene_logit: Linear
    head: Classifier
    inverse_temperature: float = 1.0

    @property
    def tables(self) -> tuple[Array, Array]:
        """What scaled cells are multiplied by."""
        return self.embedding.axes, self.gene_logit.weights

    def multiply(self, cells: Rows) -> list[Array]:
        """Scaled cells times each of the `tables`."""
        return products(*((cells, table) for table in self.tables))

    def predict(
        self, cells: Rows, batches: Array, mapping: BatchMapping | None = None, multiplied: Sequence[Array] = ()
    ) -> tuple[Output, Array]:
        """Classify and embed cells that `space` has scaled, and that may have been `multiplied` by `tables` already."""
        scores, logits = multiplied or self.multiply(cells)
        embedded = self.embedding.of_scores(scores, batches, mapping)
        output = self.head.predict(Views(cells, embedded, logits + self.gene_logit.bias))
        return output._replace(logits=self.inverse_temperature * output.logits), embedded


def train_classifier(
    choice: ClassifierChoice,
    space: GeneSpace,
    scaled: ReferenceCells,
    *,
    n_labels: int,
    groups: Array | None,
    integrate: str,
    seed: int,
    emphasis: Array | float = 1.0,
    embed: bool = True,
) -> TrainedClassifier:
    """Train on cells that `space` has scaled. `emphasis` multiplies their weights in the loss, but not the shares.

    Without `embed`, a classifier that needs no embedding gets none.
    """
    cells, labels = scaled.values, scaled.labels
    harmonise = integrate == "harmony" or (integrate == "auto" and choice.implementation.needs_embedding)

    def embed_cells() -> tuple[Embedding, Array]:
        if embed or harmonise or choice.implementation.needs_embedding:
            return fit_embedding(cells, scaled.batches, n_labels, groups, integrate=harmonise, seed=seed)
        return Embedding(np.empty((space.n_genes, 0), np.float32), None, None), np.empty((len(cells), 0), np.float32)

    shares = np.bincount(labels, scaled.sample_weights) / scaled.sample_weights.sum()
    # The query's shares are unknown, so the types' weights go part of the way to equal ones.
    weights = scaled.sample_weights / shares[labels] ** TUNED.balancing
    weights *= emphasis / weights.mean()
    penalty = TUNED.penalty
    if not space.total:
        folds = stratified_folds(labels, stream(seed, "penalty folds"), _ENOUGH_FOR_A_PENALTY)
        penalty = best_penalty(cells, labels, weights, n_labels, folds)
    logit, (embedding, embedded), profiles = side_by_side(
        lambda: fit_logit(cells, labels, weights, n_labels, penalty),
        embed_cells,
        lambda: TypeProfiles.of(cells, labels, scaled.sample_weights, n_labels),
    )
    training = TrainingSet(cells, embedded, labels, weights, n_labels, embedding.groups, harmonise, penalty, seed)
    head = choice.implementation.fit(training, choice.options)
    return TrainedClassifier(space, profiles, embedding, logit, head)
