"""From references to a model that has its cells and its hierarchy, and has yet to be trained."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._arrays import Array
from .._features import ReferenceCells, fit_space, has_harmony
from .._inputs import Genes, match_genes, read_column, read_origin
from .._messages import listing, logger, quiet
from .._random import RngLike, as_seed, sample_rows, stream
from .._sparse import group_moments
from .._studies import find_studies, refined
from ..classifiers import choose_classifier
from ..ontology import Hierarchy, build_hierarchy, nested_labels, with_aliases
from ._arguments import read_studies
from ._join import Gathered, join_studies
from ._merged import KEPT, describe_merging, merged_table
from ._model import Model
from ._settings import Settings
from ._study import Study

_PROFILE_CELLS = 100  # of each type
_USUAL_GROUP_COLUMN = "feature_group"
_SIMULATED = "the reference was simulated from profiles"
_JOINED = "the reference joins studies whose labels and genes were matched to each other"
_REFINED = "some reference cells with a broad label were given a finer one by their expression"


def build_model(
    reference: AnnData | Sequence[AnnData],
    *,
    ontology: Any,
    classifier: Any,
    feature_groups: Any,
    rng: RngLike,
    **options: Any,
) -> tuple[Model, str]:
    """From the arguments of `fit`: the model, and which values were found in the reference."""
    choice, feature_groups = choose_classifier(classifier, feature_groups)
    if choice.uses_groups and feature_groups is None:
        feature_groups = _USUAL_GROUP_COLUMN
    column = feature_groups if isinstance(feature_groups, str) else None
    shared = {
        name: options.pop(name) for name in ("integrate", "n_top_genes", "calibration_size", "balance", "use_rep")
    }
    settings = Settings("", None, choice, column, seed=as_seed(rng), **shared)
    studies, settings = read_studies(reference, settings, ontology=ontology, feature_groups=feature_groups, **options)
    found, is_joined = _gather(studies, settings, ontology)
    wants_harmony = settings.integration == "auto" and choice.implementation.needs_embedding
    if wants_harmony and found.cells.batches.any() and not has_harmony():
        logger.info("harmonypy is not installed, so the reference's batches are not aligned with each other.")

    counted = None if is_joined else studies[0].codes
    cells, (hierarchy, means) = found.cells, _arrange(found, settings, ontology, counted)
    is_refined = False
    if (under := nested_labels(hierarchy) | found.under).any():
        codes = refined(cells, under & ~under.T, stream(settings.seed, "refining"), is_embedding=bool(settings.use_rep))
        if is_refined := bool((codes != cells.labels).any()):
            found = _relabelled(found, codes)
            with quiet():
                cells, (hierarchy, means) = found.cells, _arrange(found, settings, ontology, None)
    merged = merged_table(found.entries, found.of_cell, cells.labels, found.labels) if is_joined or is_refined else None
    if merged is not None:
        logger.info(describe_merging(merged))
        hierarchy = with_aliases(hierarchy, merged["label"].tolist(), merged["becomes"].tolist())
    is_simulated = any(read_origin(study.adata).get("simulated") for study in studies)
    model = Model(
        settings,
        found.kind,
        found.genes,
        found.groups,
        hierarchy,
        means,
        cells,
        maps=_maps(studies[0].adata, found.rows) if len(studies) == 1 else None,
        merged=merged,
        study_of_batch=found.study_of_batch,
        measured_shares=found.measured_shares,
        doubt=_SIMULATED if is_simulated else _JOINED if is_joined else _REFINED if is_refined else None,
    )
    return model, "; ".join(study.values.description for study in studies)


def _gather(studies: list[Study], settings: Settings, ontology: Any) -> tuple[Gathered, bool]:
    """The cells to keep, and whether they are from several studies."""
    if len(studies) > 1:
        parts = [part for study in studies for part in _parts(study, study.screen(settings))]
        return join_studies(parts, settings, ontology), True
    study, cells, rows = studies[0].drawn(settings)
    if len(parts := _parts(study, cells)) > 1:
        return join_studies(parts, settings, ontology), True
    entries = pd.DataFrame({"study": study.name, "label": study.labels, "joined": study.labels, "reason": KEPT})
    own = study.values.kind, study.values.genes, study.groups, study.labels, study.terms, study.levels
    return Gathered(*own, cells, rows, entries, cells.labels), False


def _parts(study: Study, cells: ReferenceCells | None) -> list[Study]:
    """The studies that a reference was joined from, as far as these cells show them."""
    if cells is None or (of_batch := find_studies(cells)) is None:
        return [study]
    names = [*read_column(study.adata.obs, str(study.batch_key), "batch_key")[0], "no batch"]
    of_cell, parts = np.append(of_batch, [-1] * len(names))[study.batches], []
    for part in range(of_batch.max() + 1):
        first, *others = (names[batch] for batch in np.unique(study.batches[(of_cell == part) & (study.codes >= 0)]))
        name = f"{study.name}: {first}" + (f" and {len(others)} more" if others else "")
        parts.append(replace(study, name=name, codes=np.where(of_cell == part, study.codes, -1)))
    logger.info(f"The batches differ in genes or depth, so they count as studies: {listing(p.name for p in parts)}.")
    return parts


def _arrange(found: Gathered, settings: Settings, ontology: Any, counted: Array | None) -> tuple[Hierarchy, Array]:
    """The hierarchy and the type means. Labels are as common as in `counted`, or else as among the cells."""
    n_labels, cells = len(found.labels), found.cells
    means = _type_means(cells, found.genes, settings, n_labels)
    codes, weights = (
        (cells.labels, np.maximum(cells.sample_weights, 1)) if counted is None else (counted[counted >= 0], None)
    )
    sizes = np.bincount(codes, weights, n_labels)
    options = {"ontology": ontology, "terms": found.terms, "levels": found.levels}
    return build_hierarchy(found.labels, profiles=means, sizes=sizes, **options), means


def _relabelled(found: Gathered, codes: Array) -> Gathered:
    """With these codes for the cells, and without the labels that none of them has."""
    used, codes = np.unique(codes, return_inverse=True)
    labels, levels = tuple(found.labels[code] for code in used), found.levels
    levels = None if levels is None else levels[levels.iloc[:, -1].isin(labels)]
    return found._replace(labels=labels, levels=levels, cells=replace(found.cells, labels=codes))


def _maps(reference: AnnData, rows: Array) -> dict[str, Array]:
    """Where these cells lie on the reference's maps, whether scanpy or R named those."""
    found = {}
    for name in sorted(reference.obsm, key=lambda name: name.startswith("X_")):
        kind = name.lower().removeprefix("x_")
        table: Any = reference.obsm[name]
        if kind in ("umap", "tsne") and len(table.shape) == 2 and 2 <= table.shape[1] <= 3:
            found[kind] = np.asarray(table, np.float32)[rows]
    return {kind: places for kind, places in found.items() if np.isfinite(places).all(axis=1).any()}


def _type_means(cells: ReferenceCells, genes: Genes, settings: Settings, n_labels: int) -> Array:
    """Each type's mean over some training cells, in as few dimensions as keep the distances between them."""
    rng = stream(settings.seed, "profiles")
    members = (np.flatnonzero((cells.labels == label) & (cells.sample_weights > 0)) for label in range(n_labels))
    rows = np.concatenate([own[sample_rows(len(own), _PROFILE_CELLS, rng)] for own in members])
    few = cells[rows].on_genes(match_genes(genes, genes).reference_columns)
    _, scaled = fit_space(few, n_labels, n_top_genes=settings.n_top_genes, is_embedding=settings.use_rep is not None)
    means = group_moments(scaled, few.labels, n_labels)[0]
    return np.linalg.qr(means.T.astype(np.float64)).R.T
