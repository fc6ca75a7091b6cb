"""Saving the results as a table of text."""

import gzip
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import anndata as ad
import numpy as np
import pandas as pd

from .._results import keys, read
from .._spreadsheets import as_text
from .._tables import row_blocks

ROWS_AT_ONCE = 2**15
_NEEDS_QUOTES = re.compile(r'[,"\r\n]')
_COMPRESSION = 4  # the highest level takes four times as long, for a file that is a tenth smaller


def write_csv(adata: ad.AnnData, key: str, path: Path, sample_key: str | None = None) -> None:
    """The `.obs` results, one row for each cell, after the name of its sample if there are several."""
    result = read(adata, key)
    columns = {sample_key: adata.obs[sample_key]} if sample_key else {}
    columns |= {keys.prefixed(key, name): column for name, column in (*result.obs.items(), *result.level_obs.items())}
    write_table(result.obs.index, columns, path)


def write_table(cells: pd.Index, columns: Mapping[str, pd.Series], path: Path) -> None:
    """As pandas would, which takes twice as long because it spells and quotes every entry anew."""
    with gzip.open(path, "wb", _COMPRESSION) if path.suffix.lower() == ".gz" else path.open("wb") as file:
        file.write((",".join(map(_field, ["cell", *columns])) + os.linesep).encode())
        for rows in row_blocks(len(cells), ROWS_AT_ONCE):
            fields = [_fields(column.array[rows]) for column in columns.values()]
            lines = map(",".join, zip(map(_field, cells[rows].tolist()), *fields, strict=True))
            file.write(os.linesep.join([*lines, ""]).encode())


def _fields(column: Any) -> list[str]:
    """Each distinct entry is spelled once. A missing one stays empty."""
    codes, distinct = column.factorize()
    distinct = np.asarray(distinct)
    # Python spells its own floats faster than numpy's, but would give a narrower one digits that it never had.
    entries = distinct.tolist() if distinct.dtype == np.float64 else distinct
    return np.array([*map(str if distinct.dtype.kind in "iuf" else _field, entries), ""], dtype=object)[codes].tolist()


def _field(entry: object) -> str:
    text = str(as_text(entry))
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
