"""Saving an annotated query, without loading its matrices."""

import io
import json
import math
from collections.abc import Container, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import zarr

from .. import __version__
from .._inputs import layer_names, spell
from .._results import keys, read
from .._spreadsheets import as_text
from .._tables import row_blocks
from ._stores import Cells

COPIED_AT_ONCE = 2**23  # values
CSV_ROWS_AT_ONCE = 2**17
MUDATA_BLOCK = 512  # bytes before the HDF5 data, which say that a file is a MuData


def write_csv(adata: ad.AnnData, key: str, path: Path, sample_key: str | None = None) -> None:
    """The `.obs` results, one row for each cell, after the name of its sample if there are several."""
    result = read(adata, key)
    columns = {sample_key: adata.obs[sample_key]} if sample_key else {}
    columns |= {keys.prefixed(key, name): column for name, column in (*result.obs.items(), *result.level_obs.items())}
    for rows in row_blocks(adata.n_obs, CSV_ROWS_AT_ONCE):
        table = pd.DataFrame({name: column.array[rows] for name, column in columns.items()}, result.obs.index[rows])
        texts = {name: column.map(as_text) for name, column in table.select_dtypes(exclude="number").items()}
        table = table.assign(**texts).rename(index=as_text, columns=as_text)
        table.to_csv(path, index_label="cell", header=not rows.start, mode="a" if rows.start else "w")


def write_h5ad(cells: Cells, path: Path) -> None:
    """Everything that the query held, with the results: as a MuData if the path ends in .h5mu."""
    is_mudata = path.suffix.lower() == ".h5mu"
    with h5py.File(path, "w", userblock_size=MUDATA_BLOCK if is_mudata else None) as target:
        _Writer(with_matrices=True).write(cells, target, is_mudata=is_mudata)
    if is_mudata:
        with path.open("rb+") as file:
            version = cells.container.attrs.get("encoding-version", "0.1.0")
            file.write(f"MuData (format-version={version};creator=cellconform;creator-version={__version__})".encode())


def check_output(cells: Cells, path: Path) -> None:
    """Rehearse `write_h5ad` without the matrices, so that what it cannot write shows before the long work."""
    is_mudata = path.suffix.lower() == ".h5mu"
    if is_mudata and cells.container is None:
        raise ValueError(
            "An .h5mu output needs a query that is one MuData, in anndata's format since 0.8. "
            "End the output in .h5ad or .csv."
        )
    try:
        with h5py.File(io.BytesIO(), "w") as target:
            _Writer(with_matrices=False).write(cells, target, is_mudata=is_mudata)
    except Exception as error:  # anndata raises what its writers do, and notes the key
        problem = " ".join([str(error), *getattr(error, "__notes__", ())])
        raise ValueError(f"The query cannot be saved as HDF5: {problem}. End the output in .csv.") from error


@dataclass(frozen=True)
class _Writer:
    """Copies what was read in the encoding that it had, and writes the rest as anndata 0.8 would."""

    with_matrices: bool

    def write(self, cells: Cells, target: h5py.Group, *, is_mudata: bool) -> None:
        if is_mudata:
            modality = cells.store.name.rpartition("/")[2]
            self.copy_members(cells.container, target, but={"mod"})
            self.copy_members(cells.container["mod"], target.create_group("mod"), but={modality})
            target = target["mod"].create_group(modality)
        if cells.store is None:
            self.write_whole(cells.adata, target)
        else:
            absent: list[str] = ["raw"] if cells.adata.raw is None else []  # zarr has a null for it
            self.copy_members(cells.store, target, but={*cells.as_read, *absent})
            self.write_obs(cells, target.create_group("obs"))
            for slot in ("obsm", "uns"):
                ad.io.write_elem(target, slot, {})
                for name, value in getattr(cells.adata, slot).items():
                    if name in cells.as_read[slot] and cells.as_read[slot][name] is value:
                        self.copy(cells.store[slot][name], target[slot], name)
                    else:
                        self.write_entry(target[slot], name, value)
        target.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})

    def write_whole(self, adata: ad.AnnData, target: h5py.Group) -> None:
        parts = {slot: getattr(adata, slot) for slot in ("obs", "var", "uns", "varm", "obsp", "varp")}
        parts["obsm"] = {}
        if self.with_matrices:
            parts |= {"X": adata.X, "layers": {name: adata.layers[name] for name in layer_names(adata)}}
        raw: Any = adata.raw
        if raw is not None:
            parts["raw"] = {"X": raw.X if self.with_matrices else None, "var": raw.var, "varm": raw.varm}
        for name, part in _plain(parts).items():
            ad.io.write_elem(target, name, part)
        for name, value in adata.obsm.items():
            self.write_entry(target["obsm"], name, value)
        if raw is not None:
            target["raw"].attrs["encoding-type"] = "raw"

    def write_entry(self, parent: h5py.Group, name: str, value: Any) -> None:
        if not isinstance(value, h5py.Dataset):
            ad.io.write_elem(parent, name, _plain(value))
        elif self.with_matrices:  # a table of results, which anndata would load whole
            parent.copy(value, name)
            parent[name].attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})

    def write_obs(self, cells: Cells, target: h5py.Group) -> None:
        stored, as_read = cells.store["obs"], cells.as_read["obs"]
        index, stored_columns = stored.attrs["_index"], list(stored.attrs["column-order"])
        _copy_attributes(stored, target)
        self.copy(stored[index], target, index)
        written = []
        for name, column in cells.adata.obs.items():
            if name not in as_read or not column.equals(as_read[name]):
                ad.io.write_elem(target, str(name), _plain_column(column))
            elif name not in stored_columns:
                continue
            elif name != index:
                self.copy(stored[name], target, name)
            written.append(name)
        target.attrs["column-order"] = written

    def copy_members(self, group: Any, target: h5py.Group, but: Container[str] = ()) -> None:
        _copy_attributes(group, target)
        for name in group:
            if name not in but:
                self.copy(group[name], target, name)

    def copy(self, part: Any, parent: h5py.Group, name: str) -> None:
        """Copy one element of a store, a bounded piece at a time."""
        if isinstance(part, h5py.HLObject):
            if self.with_matrices:
                parent.copy(part, name)
        elif isinstance(part, zarr.Group):
            self.copy_members(part, parent.create_group(name))
        elif part.ndim and part.dtype.kind in "biuf":
            copy = parent.create_dataset(name, part.shape, part.dtype)
            _copy_attributes(part, copy)
            step = max(1, COPIED_AT_ONCE // max(1, math.prod(part.shape[1:])))
            for start in range(0, part.shape[0] if self.with_matrices else 0, step):
                copy[start : start + step] = part[start : start + step]
        else:
            ad.io.write_elem(parent, name, ad.io.read_elem(part))


def _copy_attributes(source: Any, target: Any) -> None:
    """Zarr's attributes are any JSON, and HDF5's have no null and no nesting."""
    for name, value in source.attrs.items():
        items = value if isinstance(value, list) else [value]
        if len(set(map(type, items))) > 1 or any(isinstance(item, dict | list) for item in items):
            target.attrs[name] = json.dumps(value)
        elif not any(item is None for item in items):
            target.attrs[name] = value


def _plain(value: Any) -> Any:
    """The value without None and without pandas' nullable strings, which anndata before 0.11 cannot read."""
    if isinstance(value, pd.DataFrame):
        index = value.index.astype(object) if isinstance(value.index.dtype, pd.StringDtype) else value.index
        columns = {name: _plain_column(column) for name, column in value.items()}
        # Without a dtype, pandas 3 would infer nullable strings again.
        return pd.DataFrame({name: pd.Series(c, index, c.dtype) for name, c in columns.items()}, index=index)
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items() if item is not None}
    return value


def _plain_column(column: pd.Series) -> Any:
    """Text that repeats or has gaps becomes categorical. So do the mixtures that joining tables leaves."""
    if column.dtype == object or isinstance(column.dtype, pd.StringDtype):
        text = column.map(spell, na_action="ignore")
        return text.to_numpy(dtype=object) if text.is_unique and not text.hasnans else pd.Categorical(text)
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
