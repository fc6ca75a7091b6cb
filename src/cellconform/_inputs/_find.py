"""Choosing among X, the layers, .raw and .obsm."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from .._messages import listing
from ._genes import Genes
from ._mixtures import mixed_scales
from ._open import open_matrix
from ._recognise import negative_share, recognise
from ._scale import FEATURES
from ._text import texts
from ._values import MixedScalesError, Values
from ._var import are_row_numbers, filtered_features, in_memory

# Layers that are tried unasked, in this order. Others, such as "unspliced" or "ambient", hold something else.
LAYER_NAMES = (
    re.compile(r"((raw|umi|rna|x)[_. ]?)?(counts?|umis?|raw)([_. ](raw|rna|x))?", re.IGNORECASE),
    re.compile(r"(log1?p?[_. ]?)?(norm\w*|counts|data|[ct]pm)|log1p", re.IGNORECASE),
)
PLACES = ("layer", "use_raw", "gene_symbols")  # arguments that point to something which an object may lack
SAMPLE_RUNS = 16  # runs of neighbouring rows are cheap to read from any store
RUN_ROWS = 12


def find_values(
    adata: AnnData,
    *,
    role: str,
    layer: str | None = None,
    use_raw: bool | None = None,
    use_rep: str | None = None,
    gene_symbols: str | None = None,
) -> Values:
    """The most usable values of the reference or the query, or those that the user points to."""
    if not isinstance(adata, AnnData):
        raise ValueError(f"The {role} must be an AnnData, not {type(adata).__name__}. Read a file with scanpy first.")
    if use_raw not in (None, True, False):
        raise ValueError(f"use_raw must be True, False or None, not {use_raw!r}.")
    given = [name for name, value in {"layer": layer, "use_raw": use_raw, "use_rep": use_rep}.items() if value]
    if len(given) > 1:
        raise ValueError(f"{' and '.join(given)} each say where the values are. Give only one of them.")
    if gene_symbols is not None and use_rep is not None:
        raise ValueError("gene_symbols has no effect with use_rep, which reads no genes. Give only one of them.")
    if gene_symbols is not None and not has_place(adata, "gene_symbols", gene_symbols):
        raise ValueError(
            f"gene_symbols={gene_symbols!r} is not a column of the {role}'s .var, which has "
            f"{listing(adata.var.columns, 30)}."
        )
    if not adata.n_obs:
        raise ValueError(f"The {role} has no cells.")
    values = (
        _embedding(adata, role, use_rep) if use_rep is not None else _best(adata, role, layer, use_raw, gene_symbols)
    )
    if role == "reference" and values.matrix.in_memory:  # every row of a query is checked as it is annotated
        values.check()
    return values


def has_place(adata: object, argument: str, value: Any) -> bool:
    """Whether the object has what `layer`, `use_raw` or `gene_symbols` points to."""
    if not isinstance(adata, AnnData):
        return False
    if argument == "use_raw":
        return not value or adata.raw is not None
    if argument == "layer":
        return value in layer_names(adata)
    return any(value in list(holder.var.columns) for holder in (adata, adata.raw) if holder is not None)


def split_place(reference: AnnData, query: AnnData, **asked: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """`layer`, `use_raw` and `gene_symbols` for the reference and for the query, where one call names them for both.

    If only one object has such a place, the other is searched as usual. If neither has, both keep the argument, and
    `find_values` refuses it.
    """

    def for_one(own: AnnData, other: AnnData) -> dict[str, Any]:
        return {
            name: value if has_place(own, name, value) or not has_place(other, name, value) else None
            for name, value in asked.items()
        }

    return for_one(reference, query), for_one(query, reference)


def layer_names(adata: AnnData) -> list[str]:
    """The layers other than X."""
    layers: Any = adata.layers
    return [name for name in layers if name is not None]  # anndata lists X as the layer None


def _embedding(adata: AnnData, role: str, use_rep: str) -> Values:
    if use_rep not in adata.obsm:
        raise ValueError(f"use_rep={use_rep!r} is not in the {role}'s .obsm, which has {listing(adata.obsm)}.")
    place = f".obsm[{use_rep!r}]"
    source: Any = adata.obsm[use_rep]
    if len(source.shape) != 2 or not source.shape[1]:
        raise ValueError(f"The {role}'s {place} must be a table of cells by dimensions, not of shape {source.shape}.")
    return _unjudged(adata, role, place, source, Genes.of_embedding(source.shape[1]))


def _unjudged(adata: AnnData, role: str, place: str, source: Any, genes: Genes) -> Values:
    matrix = open_matrix(source)
    if matrix.source.dtype.kind not in "biuf":
        raise ValueError(f"The {role}'s {place} must hold numbers, not {matrix.source.dtype}.")
    return Values(matrix, genes, FEATURES, role, place, adata.obs_names, None)


def _best(adata: AnnData, role: str, layer: str | None, use_raw: bool | None, gene_symbols: str | None) -> Values:
    best: Values | None = None
    merit: tuple[int, ...] = ()
    mixture = None
    for place, fetch, var in _places(adata, role, layer, use_raw, gene_symbols):
        could_win = len(var) and merit < (True, 4, len(var), True)
        if could_win and (source := fetch()) is not None:
            genes = Genes.of_var(var, gene_symbols if gene_symbols in var.columns else None)
            values = _sampled(_unjudged(adata, role, place, source, genes), filtered_features(var))
            values, mixed = _judged(values, _declared_unit(adata.uns))
            if (own := (values.genes.are_known, *_merit(values, mixed))) > merit:
                best, merit, mixture = values, own, mixed
    if best is None:
        raise ValueError(
            f"The {role} has no genes or no values in X. Name another place with `layer` (it has "
            f"{listing(layer_names(adata))}), `use_raw` or `use_rep`."
        )
    if mixture:
        best.refuse(MixedScalesError(mixture))
    return best


def _merit(values: Values, mixture: str | None) -> tuple[int, ...]:
    """Sound expression beats other values, more genes beat fewer, and counts beat an unknown depth."""
    if values.sample is None or not values.sample.nnz:
        return (0,)
    if mixture or (values.is_expression and not values.scale.has_offset and negative_share(values.sample)):
        return (3,)  # to be refused for its true fault, unless another place is sound
    if values.is_expression:
        return (4, int(np.count_nonzero(~values.genes.ignored)), values.kind == "counts")
    return (2 if values.kind == "features" else 1,)


def _declared_unit(uns: Mapping[str, Any]) -> float | None:
    """The ln(base) that `scanpy.pp.log1p` has noted. No base, or one lost in saving, stands for e."""
    if not isinstance(note := uns.get("log1p"), Mapping):
        return None
    base = np.ravel(note.get("base", []))
    return float(np.log(base[0])) if len(base) and base.dtype.kind in "iuf" and base[0] > 1 else 1.0


def _places(
    adata: AnnData, role: str, layer: str | None, use_raw: bool | None, gene_symbols: str | None
) -> Iterator[tuple[str, Any, pd.DataFrame]]:
    """Name, getter and gene table of each place to try. Getting a view's matrix copies it, so that is put off."""
    if layer is not None and layer not in layer_names(adata):
        raise ValueError(f"layer={layer!r} is not among the {role}'s layers: {listing(layer_names(adata))}.")
    if use_raw and adata.raw is None:
        raise ValueError(f"use_raw=True, but the {role} has no .raw.")
    var = in_memory(adata.var)
    raw_var = None if adata.raw is None else in_memory(adata.raw.var)
    if raw_var is not None:
        var, raw_var = _completed(var, raw_var, gene_symbols), _completed(raw_var, var, gene_symbols)
    if not use_raw:
        if layer is None:
            yield "X", partial(_main_matrix, adata), var
        usual = [name for pattern in LAYER_NAMES for name in sorted(layer_names(adata)) if pattern.fullmatch(name)]
        for name in usual if layer is None else [layer]:
            yield f"layer {name!r}", partial(adata.layers.get, name), var
    if layer is None and use_raw is not False and (raw := adata.raw) is not None:
        yield ".raw", lambda: raw.X, raw_var


def _completed(own: pd.DataFrame, other: pd.DataFrame, gene_symbols: str | None) -> pd.DataFrame:
    """One of `.var` and `.raw.var` with what only the other has: all if both list the same genes, else the symbols."""
    lacking = other.loc[:, ~other.columns.isin([*own.columns, "feature_is_filtered"])]
    if own.index.equals(other.index):
        return pd.concat([own, lacking], axis=1)
    if gene_symbols in lacking.columns and not are_row_numbers(texts(other.index)):
        symbols = lacking.loc[~other.index.duplicated(), gene_symbols]
        return own.assign(**{str(gene_symbols): symbols.reindex(own.index).to_numpy()})
    return own


def _main_matrix(adata: AnnData) -> Any:
    try:
        return adata.X
    except KeyError:  # a backed file without one
        return None


def _sampled(values: Values, filtered: NDArray[np.bool_]) -> Values:
    """The values with a sample: runs of rows spread evenly over the matrix. Filtered genes count as unmeasured."""
    rows = np.arange(min(values.n_cells, SAMPLE_RUNS * RUN_ROWS))
    if values.n_cells > len(rows):
        starts = np.linspace(0, values.n_cells - RUN_ROWS, SAMPLE_RUNS).astype(np.intp)
        rows = (starts[:, None] + np.arange(RUN_ROWS)).ravel()
    sample = values.reader.stored(values.matrix.take(rows))
    sample.data[~np.isfinite(sample.data)] = 0  # they are refused when read, if these are the values that get used
    sample.sum_duplicates()
    sample.eliminate_zeros()
    # The flags outlive an X that was restored from .raw, so they hold only while those genes are empty.
    genes = values.genes if filtered[sample.indices].any() else values.genes.without(filtered)
    return replace(values, genes=genes, sample=sample)


def _judged(values: Values, declared_unit: float | None) -> tuple[Values, str | None]:
    """The values with the scale of their sample, and what that sample mixes, if it has cells on two scales."""
    assert values.sample is not None
    scale = recognise(values.sample, values.genes.ignored, declared_unit)
    values = replace(values, scale=scale, declared_unit=declared_unit)
    return values, mixed_scales(values.reader.stored(values.sample), scale)
