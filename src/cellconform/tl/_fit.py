"""Fitting a reference once, for many queries."""

from collections.abc import Iterable, Sequence
from typing import Any

from anndata import AnnData

from .._messages import logger
from .._model import Model, build_model
from .._pipeline import pretrain
from .._random import RngLike
from .._threads import serial_blas


@serial_blas()
def fit(
    reference: AnnData | Sequence[AnnData],
    label_key: str | Sequence[str | None] | None = None,
    *,
    batch_key: str | Sequence[str | None] | None = None,
    ontology: Any = "cl",
    terms: Any = None,
    classifier: Any = "logit",
    feature_groups: str | Sequence[str] | None = None,
    integrate: str = "auto",
    n_top_genes: int | None = None,
    calibration_size: int | float | None = None,
    balance: bool | int = False,
    exclude_labels: Iterable[str] | str | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    use_rep: str | None = None,
    gene_symbols: str | None = None,
    rng: RngLike = 0,
) -> Model:
    """Fit a model to an annotated reference, to save it or to annotate several queries.

    Parameters
    ----------
    reference
        Cells with labels, in memory, backed or dask-backed, or a list of up to 30 such studies. See
        :doc:`/references`. They are not changed. Of a MuData, the RNA is used.
    label_key
        The column of `reference.obs` with the labels. Cells without one are left out. A reference from
        `cc.references` needs none. Like `batch_key` and `terms`, it may be a list with one entry for each reference.
    batch_key
        The column of `reference.obs` with donors or batches. A shifted query is calibrated on held-out ones.
    ontology
        `"cl"` for the embedded Cell Ontology, an OBO file, a `networkx.DiGraph` from parent to child, a
        `parent,child` table or its path, a list of `reference.obs` columns from coarse to fine, or `"learned"` to
        group the labels by expression.
    terms
        Each label's term: a mapping, a `label,term` table or its path, the output of `cc.ontology.match`, or a column
        of `reference.obs`. Labels that it does not list are matched automatically where that is safe, and
        `"suggested"` accepts the doubtful matches too.
    classifier
        `"logit"`, `"knn"`, `"adaptive_knn"`, or a scikit-learn classifier with `predict_proba`. All but the logit
        work on principal components, or on the scaled features themselves if there are at most 100.
    feature_groups
        For `"adaptive_knn"`: the column of `reference.var` that names each feature's group (by default
        `"feature_group"`), or those names.
    integrate
        `"auto"` removes a shifted query's batch effect and draws on each cell's neighbours; classifiers other than
        the logit see Harmony's embedding. `"harmony"` puts the logit there too. `"none"` corrects nothing.
    n_top_genes
        How many genes to use, of those that vary most between the types. By default 1,000, or up to 2,000 for many
        labels.
    calibration_size
        How many cells to hold out for calibration, as a count or a share. By default only those that training
        can spare; a smaller reference is cross-validated, and all its cells train.
    balance
        `True` trains on as many cells of each type as the rarest has, and a number on at most that many.
        Calibration cells keep the reference's proportions.
    exclude_labels
        Labels to leave out, such as `"Doublet"`.
    layer
        The layer with the values. By default the best of `X`, a counts layer and `.raw` is found.
    use_raw
        `True` takes the values from `.raw`, and `False` never does.
    use_rep
        An embedding in `.obsm` that reference and query share, to use in place of genes.
    gene_symbols
        The column of `.var` with the gene symbols, where several could be. By default it is found.
    rng
        A seed or generator. The same call gives the same model.

    Examples
    --------
    >>> import cellconform as cc
    >>> model = cc.tl.fit(cc.datasets.toy(), label_key="cell_type", batch_key="donor")
    >>> query = cc.datasets.toy(rng=1)
    >>> cc.tl.annotate(query, model)
    """
    model, found = build_model(
        reference,
        label_key=label_key,
        batch_key=batch_key,
        ontology=ontology,
        terms=terms,
        classifier=classifier,
        feature_groups=feature_groups,
        integrate=integrate,
        n_top_genes=n_top_genes,
        calibration_size=calibration_size,
        balance=balance,
        exclude_labels=exclude_labels,
        layer=layer,
        use_raw=use_raw,
        use_rep=use_rep,
        gene_symbols=gene_symbols,
        rng=rng,
    )
    logger.info(f"Reference: {found}.")
    return pretrain(model)
