"""Storing a result in an AnnData."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, cast

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import __version__
from .._messages import listing
from .._tables import new_table, row_blocks
from ..conformal import Calibration, Evidence, Moved, SetOptions, Sets
from ..ontology import Hierarchy
from . import keys
from ._columns import Novelty, describe_cells
from ._levels import describe_levels
from ._read import check_anndata, is_result
from ._stored import as_dict, calibration_to_dict, from_stored, to_stored


def check_writable(adata: AnnData, key: str, *, copy: bool = False) -> None:
    """Refuse, before any work is done, an object or a key that a result cannot be written to."""
    check_anndata(adata)
    check_key(key)
    if key in adata.uns and not is_result(adata.uns[key]):
        raise ValueError(f".uns[{key!r}] holds something other than a cellconform result. Choose another key_added.")
    # Without its .uns entry, as after concat, a result is still known by this pair of columns.
    is_ours = key in adata.uns or all(keys.prefixed(key, name) in adata.obs.columns for name in (keys.SET, keys.STATUS))
    taken = [column for column in _own_columns(adata, key) if column in adata.obs.columns]
    taken += [keys.prefixed(key, name) for name in keys.OBSM if keys.prefixed(key, name) in adata.obsm]
    taken = [] if is_ours else taken
    taken += [column for column in _level_columns(adata, key) if column not in _own_columns(adata, key)]
    taken += [entry for entry in _embeddings(adata, key) if not is_ours or entry not in _own_embeddings(adata, key)]
    marks = adata.obs.get(keys.prefixed(key, keys.REVIEWED)) if isinstance(adata.obs, pd.DataFrame) else None
    if marks is not None and not marks.dropna().isin([True, False]).all():
        taken.append(keys.prefixed(key, keys.REVIEWED))
    if taken:
        raise ValueError(f"key_added={key!r} would replace your own {listing(taken)}. Choose another, or rename those.")
    if adata.is_view and adata.isbacked and not copy:
        raise ValueError("A subset of a backed AnnData cannot be written to. Pass copy=True, or use .to_memory().")


def check_key(key: str) -> None:
    """Refuse a prefix that could not be saved."""
    if not isinstance(key, str) or not key.strip(". ") or "/" in key or "\\" in key:
        raise ValueError(f"key_added must be a name without slashes, which h5ad and zarr cannot store, not {key!r}.")


def destination(adata: AnnData, *, copy: bool) -> AnnData:
    """The object to write to: a copy, or `adata`. It is no view, and its `.obs` is in memory."""
    if copy:
        adata = _copied(adata)
    if not isinstance(adata.obs, pd.DataFrame):  # columns cannot be deleted from a lazy table
        adata.obs = adata.obs.to_memory()
    elif adata.is_view:
        adata.obs = adata.obs.copy()
    return adata


def _copied(adata: AnnData) -> AnnData:
    """A copy, in which matrices from a store are loaded and dask arrays stay lazy."""
    if not adata.isbacked:
        with suppress(NotImplementedError):  # how anndata refuses a store
            return adata.copy()
    return adata.to_memory(copy=True)


def write(
    adata: AnnData,
    key: str,
    *,
    evidence: Evidence,
    calibration: Calibration,
    hierarchy: Hierarchy,
    options: SetOptions,
    sets: Sets,
    moved: Moved | None = None,
    novelty: Novelty | None = None,
    embeddings: Mapping[str, Any] | None = None,
    params: Mapping[str, Any] | None = None,
    diagnostics: Mapping[str, Any] | None = None,
    extra_obsm: Mapping[str, Any] | None = None,
    extra_uns: Mapping[str, Any] | None = None,
) -> None:
    """Replace the result under `key`. All is prepared first, so a failure leaves `adata` as it was."""
    check_writable(adata, key)
    members = new_table(sets.pvalues.shape, bool)
    for rows in row_blocks(len(members)):
        members[rows] = sets.pvalues[rows] > options.alpha
    obs, colors = describe_cells(members, sets.reasons, evidence, hierarchy, novelty.flagged if novelty else None)
    is_novel = np.asarray(obs[keys.STATUS] == keys.NOVEL)
    levels, level_colors = describe_levels(members, evidence.probabilities, hierarchy, is_novel)
    colors |= level_colors
    obs |= levels | {keys.CONFIDENCE: sets.confidence, keys.CREDIBILITY: sets.credibility}
    if novelty is not None:
        obs[keys.NOVELTY_PVALUE] = novelty.pvalues
        obs |= {} if novelty.groups is None else {keys.NOVEL_GROUP: novelty.groups}
    obsm = {keys.PROBABILITIES: evidence.probabilities, keys.PVALUES: sets.pvalues, keys.SETS: members}
    if evidence.strangeness is not None:
        obsm[keys.STRANGENESS] = evidence.strangeness
    marks = {name: getattr(evidence, name) for name in keys.PER_CELL}
    obsm |= {name: mark[:, None] for name, mark in marks.items() if mark is not None and mark.any()}
    obsm |= extra_obsm or {}
    if wrong := [name for name, values in (obs | obsm).items() if len(values) != adata.n_obs]:
        raise ValueError(f"The result's {wrong[0]!r} does not have a row for each of the {adata.n_obs:,} cells.")
    record = to_stored(
        {
            keys.VERSION: keys.FORMAT_VERSION,
            keys.PACKAGE_VERSION: __version__,
            keys.GUARANTEE: sets.guarantee,
            keys.LABELS: hierarchy.labels,
            keys.PARAMS: {**(params or {}), **options.to_dict(hierarchy.labels)},
            keys.THRESHOLDS: sets.thresholds,
            keys.DIAGNOSTICS: {**(diagnostics or {}), **sets.diagnostics},
            keys.HIERARCHY: hierarchy.to_dict(),
            keys.CALIBRATION: calibration_to_dict(calibration, options.seed),
            keys.MOVED: None if moved is None else as_dict(moved),
            keys.EXTRA: extra_uns or {},
            keys.EXTRA_OBSM: list(extra_obsm or {}),
            keys.EMBEDDED: list(embeddings or {}),
        }
    )

    _erase(destination(adata, copy=False), key)
    for name in (*keys.OBS, *levels):
        if name in obs:
            adata.obs[keys.prefixed(key, name)] = obs[name]
    for name, values in obsm.items():
        adata.obsm[keys.prefixed(key, name)] = values
    for name, values in (embeddings or {}).items():
        adata.obsm[keys.embedding(key, name)] = values
    for name, palette in colors.items():
        adata.uns[keys.colors(keys.prefixed(key, name))] = np.array(palette, dtype=object)
    adata.uns[key] = record


def _own_columns(adata: AnnData, key: str) -> list[str]:
    """The columns that the result under `key` may have written. Those of format 1 had no levels."""
    record = adata.uns.get(key)
    if record is None:
        levels = _level_columns(adata, key)
    else:
        n_levels = len(record.get(keys.HIERARCHY, {}).get("levels", ()))
        levels = [keys.prefixed(key, name) for name in keys.level_columns(n_levels)] if n_levels else []
    return [*(keys.prefixed(key, name) for name in (*keys.OBS, keys.CUT)), *levels]


def _level_columns(adata: AnnData, key: str) -> list[str]:
    """The columns that are named like those of some level."""
    pattern = re.compile(keys.prefixed(re.escape(key), keys.ANY_LEVEL_COLUMN))
    return [column for column in adata.obs.columns if pattern.fullmatch(str(column))]


def _embeddings(adata: AnnData, key: str) -> list[str]:
    return [entry for name in keys.EMBEDDINGS if (entry := keys.embedding(key, name)) in adata.obsm]


def _own_embeddings(adata: AnnData, key: str) -> list[str]:
    """Those that the result under `key` wrote, or all if its record is gone."""
    names = from_stored(adata.uns[key].get(keys.EMBEDDED, ())) if key in adata.uns else keys.EMBEDDINGS
    return [entry for name in names if (entry := keys.embedding(key, name)) in adata.obsm]


def _erase(adata: AnnData, key: str) -> None:
    columns = _own_columns(adata, key)
    for entry in _own_embeddings(adata, key):
        del adata.obsm[entry]
    for name in (*keys.OBSM, *from_stored(adata.uns.pop(key, {}).get(keys.EXTRA_OBSM, ()))):
        adata.obsm.pop(keys.prefixed(key, name), None)
    for column in columns:
        adata.uns.pop(keys.colors(column), None)
        if column in adata.obs.columns:
            del cast(pd.DataFrame, adata.obs)[column]
