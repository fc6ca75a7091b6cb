"""The main job: labels, sets and names for a query."""

import inspect
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike
from scipy import sparse

from .._garbage import uncollected
from .._inputs import PLACES, as_anndata, find_values, read_batches, readable, split_place
from .._messages import logger, warn
from .._model import Model, as_references, build_model, with_overrides
from .._pipeline import Annotation, transfer_labels
from .._random import RngLike
from .._results import Novelty, check_writable, destination, keys, read, summary, write
from .._threads import serial_blas
from ..conformal import SetOptions
from ._explain import gene_record
from ._fit import fit
from ._review import mark_reviewed, read_reviewed

MOST_QUERY_BATCHES = 10_000
_COMPARED_CELLS = 5
_ITSELF = "the query's cells are the reference's own"
_FIT_DEFAULTS = {name: given.default for name, given in list(inspect.signature(fit).parameters.items())[1:]}


@serial_blas()
def annotate(
    query: AnnData,
    reference: AnnData | Sequence[AnnData] | Model,
    *,
    label_key: str | Sequence[str | None] | None = None,
    batch_key: str | Sequence[str | None] | None = None,
    query_batch_key: str | None = None,
    ontology: Any = None,
    terms: Any = None,
    alpha: float = 0.1,
    method: str | Callable[..., ArrayLike] = "ontology",
    max_terms: int | str = "auto",
    coverage: str = "marginal",
    shift: str = "auto",
    proportions: Mapping[str, float] | pd.Series | None = None,
    folds: int = 2,
    loss: str | pd.DataFrame | Callable[..., float] | None = None,
    classifier: Any = None,
    feature_groups: str | Sequence[str] | None = None,
    integrate: str | None = None,
    n_top_genes: int | None = None,
    calibration_size: int | float | None = None,
    balance: bool | int | None = None,
    exclude_labels: Iterable[str] | str | None = None,
    novelty_fdr: float = 0.1,
    reviewed_key: str | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    use_rep: str | None = None,
    gene_symbols: str | None = None,
    key_added: str = "conformal",
    copy: bool = False,
    rng: RngLike = None,
) -> AnnData | None:
    """Give each query cell a set of reference labels that holds its type at a chosen rate, and a name for that set.

    Parameters
    ----------
    query
        The cells to annotate, in memory, backed or dask-backed. Its matrices are not changed. Of a MuData,
        the RNA modality is annotated, or copied.
    reference
        Cells with labels, a list of such studies, or a model from :func:`~cellconform.tl.fit` or
        :func:`~cellconform.read_model`. If you have none, see :doc:`/references`.
    label_key
        The column of `reference.obs` with the labels. A reference from `cc.references` needs none.
    batch_key
        The column of `reference.obs` with donors or batches. Like `label_key` and `terms`, it may be a list with one
        entry for each reference.
    alpha
        The share of cells whose set may miss their true label.

    Other Parameters
    ----------------
    query_batch_key
        The column of `query.obs` with donors or batches, at most 10,000. By default the query is one batch.
    layer, use_raw, use_rep, gene_symbols
        Where the values and the gene symbols are, as in :func:`~cellconform.tl.fit`. A layer, `.raw` or column that
        only one object has applies to that one.
    ontology, terms
        The hierarchy of the labels, as in :func:`~cellconform.tl.fit`: by default the Cell Ontology, or the model's.
    method
        `"ontology"` for sets that read as at most `max_terms` terms, `"climb"` for Corbetta's graph sets, or `"flat"`
        for sets that ignore the hierarchy. Also `"aps"`, `"step"`, `"rank"`, or a function from probabilities and
        the hierarchy to scores.
    max_terms
        For ``method="ontology"``, the number of terms that a set may join. `"auto"` is two, but any number
        with over 20 labels or where no group of labels has a name.
    coverage
        `"marginal"` for cells on average, `"classwise"` for each type, or `"donor"` to calibrate on whole batches.
    shift
        `"auto"` widens the sets as far as the query has moved. `"none"` is textbook calibration. `"resample"` and
        `"weighted"` correct for other proportions of types alone.
    proportions, folds, loss
        As in :func:`~cellconform.tl.prediction_sets`.
    novelty_fdr
        The estimated false-discovery rate of the status `novel`. With 0, no cell gets it.
    reviewed_key
        A column of `query.obs` with an expert's labels for some cells, such as those of
        :func:`~cellconform.tl.review_queue`, and no value elsewhere. Those cells join the training cells, new types
        included, and keep their labels. A broader name, such as `"T cell"`, stands for the labels under it.
    classifier, feature_groups, integrate, n_top_genes, calibration_size, balance, exclude_labels
        How to train, as in :func:`~cellconform.tl.fit`, whose defaults `None` stands for. A model has fixed them.
    key_added
        The prefix of every key written.
    copy
        Whether to write to a copy and return it.
    rng
        A seed or generator: by default 0, or the model's seed. The same call gives the same result.

    Returns
    -------
    The copy, or `None`. `.obs` gains `conformal_label`, `conformal_status` and more, `.obsm` the probabilities,
    p-values and sets, and `.uns["conformal"]` the diagnostics and the `guarantee`. See :doc:`/results`.

    Examples
    --------
    >>> import cellconform as cc
    >>> reference, query = cc.datasets.toy(), cc.datasets.toy(shift=1.0, rng=1)
    >>> cc.tl.annotate(query, reference, label_key="cell_type", batch_key="donor")
    >>> "B cell" in query.obs["conformal_label"].cat.categories
    True
    """
    for_reference = {
        "label_key": label_key,
        "batch_key": batch_key,
        "ontology": ontology,
        "terms": terms,
        "classifier": classifier,
        "feature_groups": feature_groups,
        "integrate": integrate,
        "n_top_genes": n_top_genes,
        "calibration_size": calibration_size,
        "balance": balance,
        "exclude_labels": exclude_labels,
        "layer": layer,
        "use_raw": use_raw,
        "use_rep": use_rep,
        "gene_symbols": gene_symbols,
        "rng": rng,
    }
    target, query = as_anndata(query), readable(query)
    check_writable(target, key_added, copy=copy)
    if not isinstance(novelty_fdr, numbers.Real) or not 0 <= float(novelty_fdr) < 1:
        raise ValueError(f"novelty_fdr must be at least 0 and below 1, not {novelty_fdr!r}.")
    options = SetOptions(alpha, method, coverage, shift, max_terms, proportions, loss, folds)
    batches = read_batches(query.obs, query_batch_key)
    if batches.max(initial=0) >= MOST_QUERY_BATCHES:
        raise ValueError(
            f"query_batch_key={query_batch_key!r} has {batches.max() + 1:,} values, and the limit is "
            f"{MOST_QUERY_BATCHES:,} batches. Name the column of donors or samples, or leave it out."
        )
    model, place, found = _model_of(reference, query, for_reference)
    options = replace(options, seed=model.settings.seed)
    reviewed = None if reviewed_key is None else read_reviewed(query, reviewed_key, model.hierarchy)
    hierarchy = model.hierarchy.with_labels(reviewed.new_labels) if reviewed else model.hierarchy
    options.shares(hierarchy.labels)  # refuses bad proportions before the long work

    values = find_values(query, role="query", **place).paired_with(model.kind)
    logger.info(f"{found}Query: {values.description}.")
    learned = transfer_labels(
        model, values, batches, hierarchy=hierarchy, options=options, novelty_fdr=novelty_fdr, reviewed=reviewed
    )
    params = {"query_batch_key": query_batch_key, "novelty_fdr": novelty_fdr, "reviewed_key": reviewed_key}
    extra_obsm, extra_uns = _extras(learned)
    extra_uns[keys.MERGED] = model.merged
    query = destination(target, copy=copy)
    write(
        query,
        key_added,
        evidence=learned.evidence,
        calibration=learned.calibration,
        hierarchy=hierarchy,
        options=options,
        sets=learned.sets,
        moved=learned.moved,
        novelty=_novelty(learned),
        embeddings=learned.embeddings,
        params=model.settings.describe() | params,
        diagnostics=learned.diagnostics,
        extra_obsm=extra_obsm,
        extra_uns=extra_uns,
    )
    if reviewed:
        mark_reviewed(query, key_added, reviewed.rows)
    logger.info(summary(read(query, key_added)))
    return query if copy else None


@uncollected()
def _model_of(
    reference: AnnData | Sequence[AnnData] | Model, query: AnnData, given: dict[str, Any]
) -> tuple[Model, dict[str, Any], str]:
    """The model, where to look for the query's values, and what was found in the reference."""
    chosen = {name: value for name, value in given.items() if value is not None}
    place = {name: given[name] for name in ("layer", "use_raw", "use_rep", "gene_symbols")}
    if isinstance(reference, Model):
        model = with_overrides(reference, chosen)
        return model, place | {"use_rep": given["use_rep"] or model.settings.use_rep}, ""
    references, asked = as_references(reference), {name: given[name] for name in PLACES}
    splits = [split_place(one, query, **asked) for one in references]
    in_reference = {
        name: value if any(own[name] is not None for own, _ in splits) else None for name, value in asked.items()
    }
    in_query = {
        name: value if all(own[name] is not None for _, own in splits) else None for name, value in asked.items()
    }
    model, found = build_model(reference, **_FIT_DEFAULTS | chosen | in_reference)
    if any(_are_same_cells(one, query) for one in references):
        warn(f"Coverage and accuracy mean little here: {_ITSELF}. To judge a reference's labels, use cc.tl.audit.")
        model = replace(model, doubt=_ITSELF)
    return model, place | in_query, f"Reference: {found}. "


def _group_names(learned: Annotation) -> list[str]:
    return [f"{keys.NOVEL} {number + 1}" for number in range(len(learned.groups.genes))]


def _novelty(learned: Annotation) -> Novelty:
    evidence, novel = learned.evidence, learned.novel
    if evidence.unseen is None:
        return Novelty(np.full(len(novel), np.nan), novel)
    groups = pd.Categorical.from_codes(learned.groups.codes, _group_names(learned)).remove_unused_categories()
    return Novelty(1 - evidence.unseen.astype(np.float64), novel, groups if len(groups.categories) else None)


def _are_same_cells(reference: AnnData, query: AnnData) -> bool:
    """Whether the query is the reference or a copy of it. Names alone may be row numbers."""
    if reference is query:
        return True
    if reference.shape != query.shape or not reference.obs_names.equals(query.obs_names):
        return False
    first, second = (one[:_COMPARED_CELLS].to_memory().X for one in (reference, query))
    return (
        all(isinstance(x, np.ndarray) or sparse.issparse(x) for x in (first, second))
        and not (sparse.csr_array(first) != sparse.csr_array(second)).nnz
    )


def _extras(learned: Annotation) -> tuple[dict[str, Any], dict[str, Any]]:
    """What `explain` and the plot of feature weights need, for `.obsm` and for `.uns`."""
    record = {keys.GENES: gene_record(learned.genes, learned.classifier)}
    record[keys.NOVEL_GENES] = dict(zip(_group_names(learned), learned.groups.genes, strict=True))
    weights, groups = learned.feature_weights, learned.classifier.embedding.groups
    if weights is None or groups is None:
        return {}, record
    return {keys.FEATURE_WEIGHTS: weights}, record | {keys.FEATURE_GROUPS: np.unique(groups).tolist()}
