"""Reading one organism of an open Census, which is a TileDB-SOMA collection."""

import difflib
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from .._arrays import Array
from .._inputs import with_progress
from .._messages import listing

_TISSUES = ("tissue_general", "tissue")
_NEEDED = ("dataset_id", "donor_id", "cell_type")
_KEPT = (*_NEEDED, "cell_type_ontology_term_id", "assay", "suspension_type", "tissue", "disease", "sex")
_CITED = ("dataset_id", "dataset_title", "collection_name", "collection_doi", "citation")
_SEVERAL = " || "  # joins the diseases of a cell that has several
_CELLS_AT_ONCE = 1000


class BrokenStoreError(Exception):
    """What came from the store is not what its schema promises."""


class NoSuchCellsError(ValueError):
    """The store was read, and lacks what the user asked for."""


class Store:
    """The cells of one organism. A mirror may lack `census_info` and the columns that nothing asks for."""

    def __init__(self, census: Any, organism: str) -> None:
        if organism not in census["census_data"]:
            raise NoSuchCellsError(f"This Census has no organism {organism!r}, only {listing(census['census_data'])}.")
        self.organism, self.experiment = organism, census["census_data"][organism]
        self.info = census["census_info"] if "census_info" in census else {}
        self.columns = self.experiment.obs.schema.names
        self.require(*_NEEDED)

    def require(self, *columns: str) -> None:
        """Refuse a store without these columns."""
        if absent := [name for name in columns if name not in self.columns]:
            raise BrokenStoreError(f"its table of cells has no column {listing(absent)}")

    def _table(self, name: str) -> pd.DataFrame | None:
        return self.info[name].read().concat().to_pandas() if name in self.info else None

    @cached_property
    def datasets(self) -> pd.DataFrame:
        """What is known of each dataset, by its id."""
        table = self._table("datasets")
        return (pd.DataFrame(columns=["dataset_id"]) if table is None else table).astype(str).set_index("dataset_id")

    def names(self, column: str) -> set[str]:
        """The values of a column, from the summary if there is one, which saves reading every cell."""
        if column not in self.columns:
            return set()
        if (summary := self._table("summary_cell_counts")) is not None:
            own = summary["organism"].astype(str).str.lower().str.replace(" ", "_") == self.organism
            if found := set(summary["label"][own & (summary["category"] == column)]):
                return found
        tables = self.experiment.obs.read(column_names=[column])
        return {name for table in tables for name in table[column].unique().to_pylist() if name}

    def tissue_filter(self, tissues: Sequence[str]) -> str:
        """The condition for cells of any of these tissues, whether broad or narrow."""
        known = {column: self.names(column) for column in _TISSUES}
        found = [_spelled("tissue", tissue, set().union(*known.values())) for tissue in tissues]
        wanted = {column: sorted(names.intersection(found)) for column, names in known.items()}
        return " or ".join(f"{column} in {names!r}" for column, names in wanted.items() if names)

    def disease_filter(self, diseases: Sequence[str]) -> str:
        """The condition for cells with any of these diseases, alone or beside others."""
        self.require("disease")
        parts = {name: set(name.split(_SEVERAL)) for name in self.names("disease")}
        found = {_spelled("disease", disease, set().union(*parts.values())) for disease in diseases}
        return f"disease in {sorted(name for name, own in parts.items() if own & found)!r}"

    def metadata(self, condition: str) -> Iterator[pd.DataFrame]:
        """The labelled cells that meet the condition, chunk by chunk, with a column `study`."""
        columns = ["soma_joinid", *_NEEDED, *({"assay"} & set(self.columns))]
        tables = self.experiment.obs.read(value_filter=condition, column_names=columns)
        for table in with_progress(tables, None, "Listing the Census's cells"):
            chunk = table.to_pandas(strings_to_categorical=True)
            chunk = chunk[chunk["cell_type"].notna() & (chunk["cell_type"] != "unknown")]
            yield chunk.assign(study=self._studies(chunk))

    def _studies(self, cells: pd.DataFrame) -> pd.Categorical:
        """A study is a collection's cells from one assay. Its datasets are often parts of one experiment."""
        columns = [name for name in ("dataset_id", "assay") if name in cells.columns]
        codes = cells.groupby(columns, observed=True, sort=False, dropna=False).ngroup().to_numpy()
        firsts = cells[columns].iloc[np.unique(codes, return_index=True)[1]].astype(str)
        collections = self.datasets.get("collection_name", {})
        names = [", ".join([collections.get(dataset, dataset), *assay]) for dataset, *assay in firsts.to_numpy()]
        return pd.Categorical(names)[codes]

    def cells(self, ids: Array) -> AnnData:
        """These cells' counts, on the genes that any of them shows."""
        columns = ["soma_joinid", *(name for name in _KEPT if name in self.columns)]
        obs = self.experiment.obs.read((ids,), column_names=columns).concat().to_pandas().sort_values("soma_joinid")
        if not np.array_equal(obs["soma_joinid"], ids):
            raise BrokenStoreError(f"it sent the metadata of {len(obs):,} cells for {len(ids):,}")
        obs = obs.assign(study=self._studies(obs)).set_index("soma_joinid").astype(str).rename(index=str)
        obs["donor"] = obs["study"] + ": " + obs["donor_id"]  # ids repeat between studies

        rna = self.experiment.ms["RNA"]
        var = rna.var.read().concat().to_pandas().set_index("soma_joinid").sort_index()
        pieces = np.array_split(ids, -(-len(ids) // _CELLS_AT_ONCE))
        blocks = (_counts(rna.X["raw"], piece, var.index) for piece in pieces)
        counts = sparse.vstack(list(with_progress(blocks, len(pieces), "Downloading counts")), format="csr")
        shown = np.flatnonzero(counts.getnnz(axis=0))
        var = var.iloc[shown][["feature_id", "feature_name"]].astype(str).set_index("feature_id").rename_axis(None)
        return AnnData(counts[:, shown], obs=obs.astype("category").rename_axis(None), var=var)

    def citations(self, obs: pd.DataFrame) -> pd.DataFrame:
        """A row for each dataset that gave cells."""
        sizes = obs["dataset_id"].astype(str).value_counts()
        table = self.datasets.reindex(sizes.index, columns=list(_CITED[1:])).astype("string").fillna("").astype(str)
        return table.assign(n_cells=sizes).rename_axis("dataset_id")


def _counts(matrix: Any, ids: Array, genes: pd.Index) -> sparse.csr_matrix:
    table = matrix.read((ids,)).tables().concat()
    rows, columns = (
        np.searchsorted(ids, table["soma_dim_0"].to_numpy()),
        genes.get_indexer(table["soma_dim_1"].to_numpy()),
    )
    data = table["soma_data"].to_numpy().astype(np.float32)
    if (columns < 0).any() or not (np.isfinite(data) & (data >= 0)).all():
        raise BrokenStoreError("it sent counts that are negative, missing or of unknown genes")
    # A few real cells have no counts, but a transfer that broke off leaves many so.
    if (n_empty := len(ids) - len(np.unique(rows))) > len(ids) / 20:
        raise BrokenStoreError(f"it sent no counts for {n_empty:,} of {len(ids):,} cells")
    return sparse.csr_matrix((data, (rows, columns)), shape=(len(ids), len(genes)))


def _spelled(what: str, text: str, known: set[str]) -> str:
    """The Census's spelling of a name."""
    by_key = {name.casefold(): name for name in sorted(known)}
    if (key := text.replace("_", " ").strip().casefold()) in by_key or (key := text.casefold()) in by_key:
        return by_key[key]
    within = sorted((name for name in by_key if key in name or name in key), key=len)
    nearest = dict.fromkeys([*within[:3], *difflib.get_close_matches(key, by_key, n=5, cutoff=0)])
    raise NoSuchCellsError(
        f"The Census has no {what} {text!r}. The nearest names are {listing(map(by_key.get, list(nearest)[:5]))}."
    )
