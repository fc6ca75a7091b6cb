"""The columns of a matrix, and which of them two objects share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._messages import listing
from ._text import texts
from ._var import STABLE_ID, are_row_numbers, bare_symbols, find_ids, other_features, symbol_columns

FEWEST_SHARED = 15
FIELDS = ("names", "ids", "symbols")
PUNCTUATION = str.maketrans("._", "--")  # R writes HLA-DRA as HLA.DRA, and Seurat turns "_" into "-"


@dataclass(frozen=True)
class Genes:
    """For each column its name, its Ensembl id and its symbol. An unknown one is "", and so is an ignored column."""

    names: list[str]
    ids: list[str]
    symbols: list[str]
    rival_columns: tuple[str, ...] = field(default=(), compare=False)  # why there are no symbols, for the error

    @classmethod
    def of_var(cls, var: pd.DataFrame, gene_symbols: str | None = None) -> "Genes":
        """Read `.var`, finding the ids and, unless their column is given, the symbols."""
        names = texts(var.index)
        columns = symbol_columns(var) if gene_symbols is None else [var[gene_symbols]]
        symbols = texts(columns[0]) if len(columns) == 1 else [""] * len(names)
        other = other_features(var, [symbol or name for symbol, name in zip(symbols, names, strict=True)])
        rivals = tuple(str(column.name) for column in columns) if len(columns) > 1 else ()
        genes = cls(names, find_ids(var), symbols, rivals).without(other)
        return replace(genes, symbols=bare_symbols(genes.symbols))

    @classmethod
    def of_embedding(cls, width: int) -> "Genes":
        """Names for the columns of an embedding, which only an embedding of the same width shares."""
        names = [f"dimension {i + 1:0{len(str(width))}} of {width}" for i in range(width)]
        return cls(names, [""] * width, names)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Genes":
        """The inverse of `to_dict`."""
        return cls(*(np.asarray(stored[name]).tolist() for name in FIELDS))

    def to_dict(self) -> dict[str, NDArray[np.object_]]:
        """Arrays of strings, for saving."""
        return {name: np.array(getattr(self, name), dtype=object) for name in FIELDS}

    @cached_property
    def ignored(self) -> NDArray[np.bool_]:
        """The columns that are never matched: antibodies and control probes beside genes, and nameless ones."""
        return np.array(self.names, dtype=object) == ""

    @cached_property
    def spellings(self) -> list[list[str]]:
        """The symbols and the names, as far as they say which gene a column is."""
        both = [self.symbols] if self.symbols == self.names else [self.symbols, self.names]
        return [names for names in both if any(names) and not are_row_numbers(names)]

    @cached_property
    def with_themselves(self) -> "GeneMatch":
        """Their match with the same genes, which several stages ask for."""
        return _match(self, self)

    @property
    def are_known(self) -> bool:
        """Whether the columns have more than their position."""
        return bool(self.spellings) or any(self.ids)

    def without(self, columns: NDArray[np.bool_]) -> "Genes":
        """The same table with these columns ignored, unless they are all of it."""
        if not columns.any() or columns.all():
            return self
        blanked = {name: np.where(columns, "", stored).tolist() for name, stored in self.to_dict().items()}
        return replace(self, **blanked)

    def __len__(self) -> int:
        return len(self.names)


@dataclass(frozen=True)
class GeneMatch:
    """The shared genes, and for each column of either side its index among them, or -1."""

    names: tuple[str, ...]
    reference_columns: NDArray[np.int32]
    query_columns: NDArray[np.int32]
    cross_species: bool


class _Pairing(NamedTuple):
    """A key for each column of either side, and the keys in common."""

    reference: list[str]
    query: list[str]
    shared: set[str]

    @classmethod
    def best(cls, reference: Sequence[list[str]], query: Sequence[list[str]]) -> "_Pairing":
        """The first two spellings that find at least half as many genes as any two do."""
        found = [cls(left, right, set(left).intersection(right) - {""}) for left in reference for right in query]
        most = max((len(pairing.shared) for pairing in found), default=0)
        return next((pairing for pairing in found if 2 * len(pairing.shared) >= most), cls([], [], set()))


def match_genes(reference: Genes, query: Genes) -> GeneMatch:
    """Match by id where both sides have ids, else by symbol or name, ignoring case where that finds more."""
    return reference.with_themselves if reference == query else _match(reference, query)


def _match(reference: Genes, query: Genes) -> GeneMatch:
    (reference_keys, query_keys, shared), by_case = _best_keys(reference, query)
    widest = max(np.count_nonzero(~side.ignored) for side in (reference, query))
    if len(shared) < max(1, min(FEWEST_SHARED, 0.75 * widest)):
        raise ValueError(_too_few(reference, query, sorted(shared)))
    # Ordering by symbol gives the same order whichever side is named by ids.
    spelling = {key: key for key in shared}
    for keys, side in ((query_keys, query), (reference_keys, reference)):
        spelling.update((key, symbol) for key, symbol in zip(keys, side.symbols, strict=True) if symbol)
    order = sorted(shared, key=lambda key: f"{spelling[key].upper()}\t{key}")
    index = {key: i for i, key in enumerate(order)}
    reference_columns, query_columns = (
        np.array([index.get(key, -1) for key in keys], dtype=np.int32) for keys in (reference_keys, query_keys)
    )
    species = _species(reference), _species(query)
    cross_species = species[0].isdisjoint(species[1]) if all(species) else by_case
    return GeneMatch(tuple(spelling[key] for key in order), reference_columns, query_columns, cross_species)


def _best_keys(reference: Genes, query: Genes) -> tuple[_Pairing, bool]:
    """The keys to match by, and whether most of them agree only when case is ignored."""
    narrowest = min(len(reference), len(query))
    by_id = _Pairing.best([reference.ids], [query.ids])
    if len(by_id.shared) >= 0.5 * narrowest:
        return by_id, False
    exact = folded = _Pairing.best(reference.spellings, query.spellings)
    if len(exact.shared) < narrowest:
        folded = _Pairing.best(_folded(reference), _folded(query))
    if by_id.shared and len(by_id.shared) >= 0.5 * max(len(exact.shared), len(folded.shared)):
        return by_id, False
    if len(folded.shared) > len(exact.shared):
        return folded, len(exact.shared) < 0.5 * len(folded.shared)
    return exact, False


def _folded(genes: Genes) -> list[list[str]]:
    """The spellings with case and punctuation ignored, unless case is all that tells two genomes apart."""
    both = [(names, [name.upper().translate(PUNCTUATION) for name in names]) for names in genes.spellings]
    return [folded for names, folded in both if len(set(folded)) >= 0.9 * len(set(names))]


def _too_few(reference: Genes, query: Genes, shared: Sequence[str]) -> str:
    sides = {"reference": reference, "query": query}
    if reference == Genes.of_embedding(len(reference)):
        return f"use_rep is not shared: it has {len(reference)} dimensions in the reference, {len(query)} in the query."
    for role, side in sides.items():
        if side.rival_columns:
            return (
                f"Several columns of the {role}'s .var could hold the gene symbols: {listing(side.rival_columns)}. "
                "Name the right one with `gene_symbols`."
            )
        if not side.are_known:
            return (
                f"The {role}'s var_names are row numbers ({listing(side.names[:3])}), which do not say which gene a "
                "column is. Set var_names to the names of the genes or features, or name their column of .var with "
                "`gene_symbols`."
            )
    examples = "; ".join(
        f"the {role} has {len(side):,}: {listing(filter(None, [*side.spellings, side.ids][0]), 4)}"
        for role, side in sides.items()
    )
    message = f"The reference and the query share {len(shared)} genes or features"
    message += f" ({listing(shared, 5)}), too few to tell cell types apart" if shared else ""
    message += f". {examples[0].upper()}{examples[1:]}."
    for role, side in sides.items():
        if any(side.ids) and not any(side.symbols):
            other = "query" if role == "reference" else "reference"
            return (
                f"{message} The {role} has Ensembl ids and no symbols. Add its symbols as "
                f"{role}.var['feature_name'], or the {other}'s ids as {other}.var['gene_ids']."
            )
    return (
        f"{message} Check that both sides name the same things, and that cells are rows. If the symbols are in "
        "another column of .var, name it with `gene_symbols`."
    )


def _species(genes: Genes) -> set[str]:
    """The prefixes of the ids, such as ENSMUSG."""
    return {found[2] for text in genes.ids[:: len(genes) // 100 + 1] if (found := STABLE_ID.match(text))}
