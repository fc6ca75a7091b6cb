"""Reading one reference: its values, labels, batches and terms."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._arrays import Array
from .._features import ReferenceCells, has_copies
from .._inputs import Values, find_values, read_batches, read_labels, read_terms_column
from .._messages import listing
from ..classifiers import CLASSIFIERS, classifier_class
from ._distinct import without_copies, without_secondary
from ._settings import Settings
from ._split import draw_cells

_FEW_PROFILES = 12  # of a type
_DENSE = 0.7  # the share of genes that bulk samples show, and single cells never
_MANY_GENES = 1000
TO_PROFILES = "If these are bulk or pseudobulk profiles, make a reference of them with cc.references.from_profiles."


@dataclass(frozen=True, eq=False)
class Study:
    """A reference as it was given. `codes` has each cell's place among `labels`, or -1 if it is not used.

    `levels` has the columns that `ontology` lists, and `groups` each gene's feature group.
    """

    name: str
    adata: AnnData
    values: Values
    labels: tuple[str, ...]
    codes: Array
    batch_key: str | None
    batches: Array
    terms: Any
    levels: pd.DataFrame | None
    groups: Array | None

    def screen(self, settings: Settings) -> ReferenceCells | None:
        """Enough cells to compare the batches by, if there are several."""
        plain = replace(settings, calibration_size=None, balance=False)
        return draw_cells(self.values, self.codes, self.batches, plain)[0] if self.batches.any() else None

    def drawn(self, settings: Settings) -> tuple["Study", ReferenceCells, Array]:
        """The study without copies of cells, the cells that a model of it keeps, and their rows."""
        cells, rows = draw_cells(self.values, self.codes, self.batches, settings)
        if not has_copies(cells.values):  # only otherwise is it worth reading the whole reference
            return self, cells, rows
        study = replace(self, codes=without_copies(self.values, self.codes, self.labels))
        return study, *draw_cells(study.values, study.codes, study.batches, settings)


def read_study(
    reference: AnnData,
    name: str,
    settings: Settings,
    *,
    ontology: Any,
    terms: Any,
    feature_groups: Any,
    exclude_labels: Any,
    **place: Any,
) -> Study:
    """Find and check all that a model needs of a reference, without reading its cells."""
    values = find_values(reference, role="reference", use_rep=settings.use_rep, **place)
    obs = reference.obs
    labels, codes = read_labels(obs, settings.label_key, exclude_labels)
    _refuse_profiles(values, codes)
    batches = read_batches(obs, settings.batch_key)
    groups = _read_groups(reference, values, settings, feature_groups)
    terms = read_terms_column(obs, settings.label_key, terms, labels, codes)
    levels = read_levels(obs, ontology, settings.label_key, labels, codes)
    codes = without_secondary(reference, codes)
    return Study(name, reference, values, labels, codes, settings.batch_key, batches, terms, levels, groups)


def _refuse_profiles(values: Values, codes: Array) -> None:
    sizes, sample = np.bincount(codes[codes >= 0]), values.sample
    if sizes.max() < 2:
        raise ValueError(f"The reference has too few cells of each type to hold any out for calibration. {TO_PROFILES}")
    if sample is not None and values.kind != "scaled" and sample.shape[1] > _MANY_GENES:
        shown = (
            sample.nnz / sample.shape[0] / len(np.unique(sample.indices)) if np.median(sizes) <= _FEW_PROFILES else 0
        )
        if shown > _DENSE:
            raise ValueError(
                f"The reference has about {np.median(sizes):.0f} rows of each type, which show {shown:.0%} of its "
                f"genes: they are not like single cells. {TO_PROFILES}"
            )


def read_levels(
    obs: pd.DataFrame, ontology: Any, label_key: str, labels: tuple[str, ...], codes: Array
) -> pd.DataFrame | None:
    """The columns that `ontology` lists, down to the labels, if it is such a list."""
    if not isinstance(ontology, list | tuple):
        return None
    if absent := [name for name in ontology if not isinstance(name, str) or name not in obs.columns]:
        raise ValueError(f"ontology lists {listing(absent)}, but the reference's .obs has {listing(obs.columns, 40)}.")
    coarser = list(ontology[: ontology.index(label_key)] if label_key in ontology else ontology)
    return obs[coarser].assign(**{label_key: pd.Categorical.from_codes(codes, labels)})


def _read_groups(reference: AnnData, values: Values, settings: Settings, groups: Any) -> Array | None:
    """The feature group of each column of the values, from a column of `.var` or from a list."""
    name = settings.classifier.name
    if not settings.classifier.uses_groups:
        if groups is not None:
            grouped = [other for other in CLASSIFIERS if classifier_class(other).uses_groups]
            raise ValueError(f"feature_groups has an effect only with classifier={listing(grouped)}.")
        return None
    if isinstance(groups, str):
        if settings.use_rep is not None:
            raise ValueError(f"With use_rep, classifier={name!r} needs feature_groups: a name for each dimension.")
        var = reference.raw.var if reference.raw is not None and values.place == ".raw" else reference.var
        if groups not in var.columns:
            raise ValueError(
                f"classifier={name!r} takes its groups from .var[{groups!r}], but the reference's .var has "
                f"{listing(var.columns)}. Name the column with feature_groups."
            )
        groups = var[groups]
    if np.ndim(groups) != 1 or len(groups) != len(values.genes):
        raise ValueError(f"feature_groups must be a column of .var, or name a group for all {len(values.genes):,}.")
    return group_names(groups)


def group_names(groups: Any) -> Array:
    """Feature groups as text."""
    return np.array(["ungrouped" if pd.isna(group) else str(group) for group in groups], dtype=object)
