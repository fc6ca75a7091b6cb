"""Training a model's classifier on any of its cells and genes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._arrays import Array
from .._features import GeneSpace, ReferenceCells, fit_space, has_harmony
from .._model import Model, Settings
from ..classifiers import TrainedClassifier, train_classifier


@dataclass(frozen=True, eq=False)
class TrainingRecipe:
    """What training needs besides cells. `groups` and `measured_shares` have an entry for each column of the cells."""

    settings: Settings
    n_labels: int
    groups: Array | None
    measured_shares: Array | None

    @classmethod
    def of(cls, model: Model, columns: Array) -> "TrainingRecipe":
        """The recipe for the model's cells once their columns have been moved to `columns`."""

        def moved(of_gene: Array | None) -> Array | None:
            if of_gene is None:
                return None
            found = np.ones(columns.max() + 1, dtype=of_gene.dtype)
            found[columns[columns >= 0]] = of_gene[columns >= 0]
            return found

        return cls(model.settings, len(model.labels), moved(model.feature_groups), moved(model.measured_shares))

    def space(self, cells: ReferenceCells) -> tuple[GeneSpace, ReferenceCells]:
        """Choose and scale genes, and give the cells in that space."""
        settings = self.settings
        is_embedding = settings.use_rep is not None
        # Values that were filled in repeat measured ones. With this weight, the penalty counts each of them once.
        weights = None if self.measured_shares is None else np.sqrt(self.measured_shares)
        space, scaled = fit_space(
            cells, self.n_labels, n_top_genes=settings.n_top_genes, is_embedding=is_embedding, gene_weights=weights
        )
        return space, replace(cells, values=scaled)

    def train(self, space: GeneSpace, scaled: ReferenceCells, **options: Any) -> TrainedClassifier:
        """Train on cells that are in the space."""
        if self.settings.integrate == "harmony" and not has_harmony():
            raise ValueError(
                "integrate='harmony' needs harmonypy, which is not installed. "
                "Install it, or use integrate='auto', which works without it."
            )
        return train_classifier(
            self.settings.classifier,
            space,
            scaled,
            n_labels=self.n_labels,
            groups=None if self.groups is None else self.groups[space.chosen],
            integrate=self.settings.integration,
            seed=self.settings.seed,
            **options,
        )

    def fit(self, cells: ReferenceCells, *, embed: bool = True) -> TrainedClassifier:
        """Choose genes and train."""
        return self.train(*self.space(cells), embed=embed)
