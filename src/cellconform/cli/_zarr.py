"""Saving an annotated query as a zarr store."""

import math
import warnings
from pathlib import Path
from typing import Any

import anndata as ad
import h5py
import numpy as np
import zarr

from .._tables import row_blocks
from ._stores import Cells
from ._write import write_h5ad

_CHUNK_VALUES = 2**20


def write_zarr(cells: Cells, path: Path) -> None:
    """What `write_h5ad` writes, by way of such a file beside the path. anndata encodes the two alike."""
    between = path.with_suffix(".h5ad")
    write_h5ad(cells, between)
    with h5py.File(between, "r") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "zarr v3 autosharding|Consolidated metadata")  # notes for programmers
        _copy_group(file, zarr.open_group(path, mode="w-", zarr_format=3))
        zarr.consolidate_metadata(str(path))


def _copy_group(group: h5py.Group, target: Any) -> None:
    _copy_attributes(group, target)
    # While it iterates, h5py holds a lock that the threads of zarr need if they collect its garbage.
    for name, part in list(group.items()):
        if isinstance(part, h5py.Group):
            _copy_group(part, target.create_group(name))
        elif part.size and part.ndim and part.dtype.kind in "biuf":
            step = int(np.clip(_CHUNK_VALUES // math.prod(part.shape[1:]), 1, len(part)))
            copy = target.create_array(name, shape=part.shape, dtype=part.dtype, chunks=(step, *part.shape[1:]))
            _copy_attributes(part, copy)
            for rows in row_blocks(len(part), step):
                copy[rows] = part[rows]
        else:
            ad.io.write_elem(target, name, ad.io.read_elem(part))


def _copy_attributes(source: Any, target: Any) -> None:
    """Zarr's attributes are JSON, which has no numpy types."""
    values = {name: np.asarray(value) for name, value in source.attrs.items()}
    target.attrs.update({name: (v.astype(str) if v.dtype.kind == "S" else v).tolist() for name, v in values.items()})
