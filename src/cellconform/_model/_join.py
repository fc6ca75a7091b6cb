"""Several studies as the cells of one reference."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._arrays import Array, even_shares
from .._features import ReferenceCells, has_copies, on_genes, read_rows
from .._inputs import Genes, Values, join
from .._messages import logger
from .._random import sample_rows, stream
from .._studies import Pool, completed, measured_shares, repeated_cells
from ..classifiers import N_FOLDS
from ..ontology import SUGGESTED, given_terms, is_suggested
from ._common_genes import common_genes
from ._distinct import without_copies
from ._settings import Settings
from ._split import pooled_budget, split
from ._study import Study
from ._vocabulary import merge_labels

_SURPLUS = 2  # drawn over what trains, so that a type which only one study names keeps enough cells
_FEWEST_STUDIES = 3  # to be held out in turn


class Gathered(NamedTuple):
    """A reference's cells, before broad labels are refined.

    `entries` has a row for each label as it was given, and `of_cell` each cell's. `under` says which labels
    expression shows to be kinds of others. `rows` are the cells' places in their own objects.
    """

    kind: str
    genes: Genes
    groups: Array | None
    labels: tuple[str, ...]
    terms: Any
    levels: pd.DataFrame | None
    cells: ReferenceCells
    rows: Array
    entries: pd.DataFrame
    of_cell: Array
    under: Array | bool = False
    study_of_batch: Array | None = None
    measured_shares: Array | None = None


def join_studies(studies: list[Study], settings: Settings, ontology: Any) -> Gathered:
    """An even sample of the studies, with one list of labels and one of genes."""
    rng, values = stream(settings.seed, "studies"), _on_one_footing(studies)
    genes, places = common_genes([study.name for study in studies], values)
    budget = _SURPLUS * pooled_budget(settings, max(len(study.labels) for study in studies))
    pool, rows = _pooled(studies, values, places, len(genes), budget, rng)
    pairs, of_cell = _numbered(pool, rows, [study.codes for study in studies])
    (study_of_batch, _), batches = _numbered(pool, rows, [study.batches for study in studies])

    entries, suggested = _entries(studies, pairs), is_suggested(studies[0].terms)
    merged = merge_labels(entries, pool, of_cell, ontology, suggested=suggested)
    if len(merged.labels) < 2:
        raise ValueError(f"At least two cell types are needed, but all labels mean {merged.labels[0]!r}.")
    labels, agree = merged.of_entry[of_cell], merged.under | merged.under.T | np.eye(len(merged.labels), dtype=bool)
    kept, weights = split(labels, settings)
    whole, circles, shares = pool.values, None, None
    if values[0].is_expression:
        dealt = _circles(pool, labels, kept[weights == 0], rng)
        whole = completed(pool, labels, agree, dealt, rng)
        if whole.nnz > pool.values.nnz:
            circles, shares = dealt[kept], measured_shares(pool.values, whole)
    return Gathered(
        "counts" if values[0].is_expression else values[0].kind,
        genes,
        _common_groups(studies, places, len(genes)),
        merged.labels,
        SUGGESTED if suggested else merged.terms or None,
        _common_levels(studies, pairs[:, merged.leaders], merged.labels),
        ReferenceCells(whole[kept], labels[kept], batches[kept], weights, circles),
        rows[kept],
        entries.assign(joined=np.array(merged.labels, dtype=object)[merged.of_entry], reason=merged.reasons),
        of_cell[kept],
        merged.under,
        study_of_batch if len(studies) >= _FEWEST_STUDIES else None,
        shares,
    )


def _pooled(
    studies: list[Study], values: list[Values], places: list[Array], n_genes: int, budget: int, rng: np.random.Generator
) -> tuple[Pool, Array]:
    """The sample on the common genes, with no cell twice, and each cell's row in its study."""
    quotas = even_shares(np.array([np.count_nonzero(study.codes >= 0) for study in studies]), budget, rng)
    drawn = [_draw(*one, rng) for one in zip(studies, values, quotas, strict=True)]
    blocks = [on_genes(block, own, n_genes) for (_, block), own in zip(drawn, places, strict=True)]
    measured = np.ones((len(blocks), n_genes), dtype=bool)
    if values[0].is_expression:  # a column of zeros may be a gene that was never measured
        measured = np.array([np.bincount(block.indices, minlength=n_genes) > 0 for block in blocks])
    pool = Pool(join(blocks, 0), np.repeat(np.arange(len(studies)), [len(rows) for rows, _ in drawn]), measured)
    rows = np.concatenate([rows for rows, _ in drawn])
    if not (repeated := repeated_cells(pool)).any():
        return pool, rows
    logger.info(f"Left out {repeated.sum():,} cells that are in two of the references.")
    kept = np.flatnonzero(~repeated)
    return Pool(pool.values[kept], pool.studies[kept], measured), rows[kept]


def _circles(pool: Pool, labels: Array, held: Array, rng: np.random.Generator) -> Array:
    """Each type of each study dealt out evenly to the folds. The `held` cells are a circle of their own."""
    circles = np.full(len(labels), N_FOLDS, np.int8)
    order = np.lexsort((rng.random(len(labels)), pool.studies, labels))
    order = order[~np.isin(order, held)]
    circles[order] = np.arange(len(order)) % N_FOLDS
    return circles


def _numbered(pool: Pool, rows: Array, codes: list[Array]) -> tuple[Array, Array]:
    """From each study's own codes: the distinct pairs of study and code, and the pair of each pooled cell."""
    own = np.concatenate([all_codes[rows[at]] for all_codes, at in zip(codes, pool.rows, strict=True)])
    pairs, numbers = np.unique([pool.studies, own], axis=1, return_inverse=True)
    return pairs, numbers.ravel()


def _on_one_footing(studies: list[Study]) -> list[Values]:
    """The values, all as expression if any study's are."""
    leader = next((study for study in studies if study.values.is_expression), studies[0])
    found = []
    for study in studies:
        try:
            found.append(study.values if study is leader else study.values.paired_with(leader.values.kind))
        except ValueError as error:
            raise ValueError(f"Cannot use {study.name} (called the query here) with {leader.name}. {error}") from None
    return found


def _draw(study: Study, values: Values, n_cells: int, rng: np.random.Generator) -> tuple[Array, Any]:
    """Rows and their values: the study's rare types whole, and equally many of each of the others."""

    def choose(codes: Array) -> tuple[Array, Any]:
        members = [np.flatnonzero(codes == code) for code in range(len(study.labels))]
        quotas = np.maximum(even_shares(np.array([len(own) for own in members]), n_cells, rng), 1)
        rows = np.sort(
            np.concatenate([own[sample_rows(len(own), n, rng)] for own, n in zip(members, quotas, strict=True)])
        )
        return rows, read_rows(values, rows)

    rows, block = choose(study.codes)
    return choose(without_copies(values, study.codes, study.labels)) if has_copies(block) else (rows, block)


def _entries(studies: list[Study], pairs: Array) -> pd.DataFrame:
    """The `study`, `label` and given `term` of each pair of a study and a code."""
    # A table of terms for several studies need not list a label of each.
    terms = [
        given_terms(study.terms, [label for other in studies if other.terms is study.terms for label in other.labels])
        for study in studies
    ]
    named = ((at, studies[at].labels[code]) for at, code in pairs.T)
    rows = [(studies[at].name, label, terms[at].get(label, "")) for at, label in named]
    return pd.DataFrame(rows, columns=["study", "label", "term"])


def _common_groups(studies: list[Study], places: list[Array], n_genes: int) -> Array | None:
    if studies[0].groups is None:
        return None
    groups = np.empty(n_genes + 1, dtype=object)
    for study, own in zip(studies[::-1], places[::-1], strict=True):
        groups[own] = study.groups
    return groups[:-1]


def _common_levels(studies: list[Study], leaders: Array, labels: tuple[str, ...]) -> pd.DataFrame | None:
    """The coarser columns, from the study that each label is named after."""
    parts = []
    for (at, code), label in zip(leaders.T, labels, strict=True):
        if (levels := studies[at].levels) is None:
            return None
        parts.append(levels[studies[at].codes == code].iloc[:, :-1].assign(label=label))
    return pd.concat(parts)
