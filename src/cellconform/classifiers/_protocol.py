"""What a classifier is given, and what it must provide."""

from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from .._arrays import Array, softmax
from .._sparse import Rows

_TIE_BREAK = 1e-3


class Views(NamedTuple):
    """Some cells as scaled genes, in the integrated embedding, and as logits of the logit on genes."""

    genes: Rows
    embedded: Array
    gene_logits: Array


class TrainingSet(NamedTuple):
    """Cells with `labels` as codes below `n_labels`. `groups` names the feature group of each embedded axis."""

    genes: Rows
    embedded: Array
    labels: Array
    sample_weights: Array
    n_labels: int
    groups: Array | None
    is_integrated: bool
    penalty: float
    seed: int


class Output(NamedTuple):
    """Tables of cells by labels, and `feature_weights` of cells by sorted groups.

    `logits` are log probabilities, up to a constant for each cell and a temperature. `strangeness` replaces one minus
    the probability as the flat score.
    """

    logits: Array
    strangeness: Array | None = None
    feature_weights: Array | None = None


class Classifier(Protocol):
    """A fitted classifier: a dataclass of arrays, numbers, text and dicts of them, which are saved by field name."""

    description: ClassVar[str]  # for the report's methods paragraph
    holds_cells: ClassVar[bool] = False
    uses_groups: ClassVar[bool] = False
    needs_embedding: ClassVar[bool] = True  # if not, Harmony runs only when asked for

    @classmethod
    def fit(cls, training: TrainingSet, options: dict[str, Any]) -> Self:
        """Train."""

    def predict(self, cells: Views) -> Output:
        """Classify one chunk. Several threads may call this at once."""


def on_all_labels(table: Array, known: Array, cells: Views, fill: float = 0) -> Array:
    """A table with columns for the `known` labels, widened to those that had no training cells."""
    full = np.full(cells.gene_logits.shape, fill, dtype=np.float64)
    full[:, known] = table
    return full


def untied_logits(probabilities: Array, cells: Views) -> Array:
    """Forests and votes give many labels exactly 0, and tied labels could only enter a set all at once."""
    return np.log(probabilities + _TIE_BREAK * (softmax(cells.gene_logits.astype(np.float64)) - probabilities))
