"""A reference simulated from bulk or pseudobulk profiles."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from .._arrays import Array
from .._files import PathLike
from .._inputs import ORIGIN, read_column, read_labels
from .._messages import listing, logger
from .._random import RngLike, as_seed, stream

MOST_PROFILES = 5000
_CELLS, _CELLS_PER_TYPE = 4000, (30, 200)
_DEPTH = 5000  # `annotate` thins the cells to a shallower query's depth
_GAMMA_SHAPE = 2  # of the factor by which a gene's rate in one cell differs from the profile
_LARGEST_LOG = 25
_LARGEST_LN = np.log1p(1e4)  # Seurat and scanpy take natural logarithms of counts per 10,000
_NUMERAL = r"[-+]?\d[\d\s.,]*(?:[eE][-+]?\d+)?"
_LAYOUT = "The first line must name the profiles, and each other line start with a gene."
_REPEAT = re.compile(r"\.\d+$")  # pandas and R read a second column "B" as "B.1"


def from_profiles(
    table: pd.DataFrame | AnnData | PathLike,
    *,
    labels: str | Sequence[str] | None = None,
    log_base: float | str | None = "auto",
    rng: RngLike = 0,
) -> AnnData:
    """Make a reference from one expression profile, or a few, for each type.

    Cells are simulated from the profiles. They vary less than real ones, so coverage is only estimated.

    Parameters
    ----------
    table
        Genes in rows and profiles in columns, as a DataFrame or the path of a CSV or TSV file. Or an AnnData with a
        row for each profile. At most 5,000 profiles.
    labels
        The type of each profile, or for an AnnData the column of `.obs` with them. By default the profiles' names.
        Profiles with the same label are replicates.
    log_base
        The base of the values' logarithm, or `None` if they are not logged. `"auto"` judges by the largest value, and
        logs what it found.
    rng
        A seed or generator.

    Returns
    -------
    Simulated counts with `.obs["cell_type"]`. Pass them to `annotate` or `fit` with no `label_key`.

    Examples
    --------
    >>> import cellconform as cc
    >>> cells = cc.datasets.toy()
    >>> table = cells.to_df().groupby(cells.obs["cell_type"], observed=True).sum().T
    >>> query = cc.datasets.toy(rng=1)
    >>> cc.tl.annotate(query, cc.references.from_profiles(table))
    >>> query.uns["conformal"]["guarantee"]
    'Estimated only, because the reference was simulated from profiles: ...'
    """
    random = stream(as_seed(rng), "cells from profiles")
    values, var, names = _read(table, labels)
    if len(set(names) - {""}) < 2:
        raise ValueError(f"Profiles of at least two types are needed, and these are all {listing(set(names))}.")
    types, codes = read_labels(pd.DataFrame({"labels": names}), "labels")
    rates = _linear(values, log_base)
    if len(empty := np.flatnonzero((rates.sum(axis=1) == 0) & (codes >= 0))):
        raise ValueError(f"The profile of {listing(names[row] for row in empty)} is all zeros. Leave it out.")
    each = int(np.clip(_CELLS // len(types), *_CELLS_PER_TYPE))
    blocks = [_simulate(rates[codes == code], each, random) for code in range(len(types))]
    obs = pd.DataFrame(
        {"cell_type": pd.Categorical.from_codes(np.repeat(np.arange(len(types)), each), types)},
        index=[f"simulated{row}" for row in range(each * len(types))],
    )
    origin = {"label_key": "cell_type", "simulated": True}
    return AnnData(sparse.vstack(blocks, format="csr"), obs=obs, var=var, uns={ORIGIN: origin})


def _read(table: object, labels: str | Sequence[str] | None) -> tuple[Array, pd.DataFrame, list[str]]:
    """Profiles by genes, the table of genes, and each profile's label."""
    if isinstance(table, AnnData):
        _check_count(table.n_obs)
        if table.X is None:
            raise ValueError("The AnnData has no X. Put the profiles there.")
        numbers, var = (table.to_memory() if table.isbacked else table).to_df().T, pd.DataFrame(table.var).copy()
        if isinstance(labels, str):
            found, codes = read_column(table.obs, labels, "labels")
            labels = [[*found, ""][code] for code in codes]
    else:
        numbers, var = _numbers_and_genes(_as_frame(table))
        _check_count(numbers.shape[1])
    if labels is None:
        labels = _without_repeat_marks([str(name) for name in numbers.columns])
    if np.ndim(labels) != 1 or len(labels) != numbers.shape[1]:
        raise ValueError(f"labels must list a type for each of the {numbers.shape[1]:,} profiles.")
    if numbers.shape[1] > len(numbers):
        raise ValueError(
            f"The table has {numbers.shape[1]:,} profiles ({listing(numbers.columns, 3)}) of {len(numbers):,} genes "
            f"({listing(numbers.index, 3)}). If it is the other way round, pass table.T."
        )
    values = numbers.to_numpy(dtype=np.float64, na_value=np.nan).T
    if not (whole := np.isfinite(values).all(axis=0)).any():
        raise ValueError("Every gene has a missing or infinite value in some profile. Leave out the empty profiles.")
    if not whole.all():
        logger.info(f"Left out {np.count_nonzero(~whole):,} genes that have no value in some profile.")
    return values[:, whole], var[whole], ["" if pd.isna(label) else str(label) for label in labels]


def _check_count(n_profiles: int) -> None:
    if n_profiles > MOST_PROFILES:
        raise ValueError(
            f"There are {n_profiles:,} profiles, and the limit is {MOST_PROFILES:,}. If genes are the columns, pass "
            "table.T. Single cells go straight to annotate, with label_key."
        )


def _as_frame(table: object) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table
    if not isinstance(table, str | os.PathLike):
        raise ValueError(f"table must be a DataFrame, its path or an AnnData, not a {type(table).__name__}.")
    path = Path(table).expanduser()
    try:
        # Names often hold commas, so those come last.
        separator = next((mark for mark in "\t;" if pd.read_csv(path, sep=mark, nrows=0).shape[1] > 1), ",")
        found = pd.read_csv(path, sep=separator, index_col=0, skipinitialspace=True)
    except (OSError, ValueError) as error:
        raise ValueError(f"Cannot read {str(table)!r} as a CSV or TSV table. {_LAYOUT} {error}") from error
    return found.loc[:, found.notna().any() | ~found.columns.str.startswith("Unnamed: ")].rename(columns=str.strip)


def _numbers_and_genes(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Columns of text before the first profile describe the genes."""
    is_number = np.array([pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes], dtype=bool)
    for name, column in table.loc[:, ~is_number].items():
        # A profile with one slip must not pass for a description.
        texts = column.dropna().astype(str)
        slips = texts[pd.to_numeric(texts, errors="coerce").isna()]
        if len(slips) and texts.str.fullmatch(_NUMERAL).mean() > 0.5:
            raise ValueError(
                f"The profile {name!r} has {slips.iloc[0]!r} for {slips.index[0]!r}. Numbers need a decimal point and "
                f"no marks between thousands. {_LAYOUT}"
            )
    if not is_number.any():
        raise ValueError(f"The table has no column of numbers, only {listing(table.columns, 3)}. {_LAYOUT}")
    first = int(is_number.argmax())
    if not is_number[first:].all():
        raise ValueError(f"The profiles {listing(table.columns[first:][~is_number[first:]])} hold text, not numbers.")
    var = table.iloc[:, :first].rename(columns=str)
    return table.iloc[:, first:], var.set_axis(pd.Index(table.index.astype(str).tolist()))


def _without_repeat_marks(names: list[str]) -> list[str]:
    bare = [stem if (stem := _REPEAT.sub("", name)) in names else name for name in names]
    if marked := [name for name, stem in zip(names, bare, strict=True) if name != stem]:
        logger.info(f"Took {listing(marked, 3)} for replicates. If they are types of their own, give `labels`.")
    return bare


def _linear(values: Array, log_base: float | str | None) -> Array:
    """The values in proportion to counts."""
    if np.mean(values < 0) > 0.25 and np.median(np.abs(values.mean(axis=0))) < 0.1 * values.std():
        raise ValueError("The profiles are scaled or centred. Give counts, TPM or their logarithms.")
    if log_base == "auto":
        has_one_total = np.ptp(values.sum(axis=1)) < 1e-3 * np.abs(values.sum(axis=1)).max()
        is_logged = values.max() <= _LARGEST_LOG and not has_one_total and (values % 1).any()
        log_base = None if not is_logged else np.e if values.max() <= _LARGEST_LN else 2
        reading = {None: "not logged", np.e: "natural logarithms", 2: "logarithms to base 2"}[log_base]
        logger.info(f"Took the profiles' values to be {reading}. If they are not, give log_base.")
    if log_base is None:
        if values.min() < 0:
            raise ValueError("The profiles have negative values. If they are logarithms, give log_base.")
        return values
    if not isinstance(log_base, int | float) or not log_base > 1:
        raise ValueError(f"log_base must be 'auto', None or a number above 1, not {log_base!r}.")
    if values.max() > 2 * _LARGEST_LOG:
        raise ValueError(f"Values up to {values.max():,.0f} are not logarithms. Pass log_base=None.")
    # The smallest value stands for no expression, whatever was added before the logarithm.
    return log_base**values - log_base ** values.min()


def _simulate(replicates: Array, n_cells: int, rng: np.random.Generator) -> sparse.csr_matrix:
    """Gamma-Poisson counts, from each replicate in turn."""
    rates = replicates[np.resize(rng.permutation(len(replicates)), n_cells)]
    rates *= _DEPTH * rng.lognormal(0, 0.3, (n_cells, 1)) / rates.sum(axis=1, keepdims=True)
    return sparse.csr_matrix(rng.poisson(rng.gamma(_GAMMA_SHAPE, rates / _GAMMA_SHAPE)).astype(np.float32))
