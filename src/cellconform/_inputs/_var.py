"""What the index and the columns of `.var` hold, judged by their content."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ._text import spell, texts

type Column = pd.Index | pd.Series

ID_STARTS = "ENS[A-Z]*G", "FBGN", "WBGENE"
STABLE_ID = re.compile(rf"(({'|'.join(ID_STARTS)})\d{{6,}})(\.\d+)?(_PAR_Y)?", re.IGNORECASE)
SEPARATORS = "_-|:;,./ ()[]"
PREFIX = re.compile(r"[A-Za-z0-9.]+[_:|-]+")
SUFFIX = re.compile(r"(__chr\w+|\|\d+| \(\d+\))$")  # a chromosome or an Entrez id
SYMBOL = re.compile(r"\d*([A-Za-z]+)[\w.@/()'-]{0,24}")
SYMBOL_COLUMN = re.compile(
    r"(gene|feature|hgnc|mgi|external_gene)[_. ]?(short_)?(names?|symbols?)|symbols?|genes?|names?|features|_index",
    re.IGNORECASE,
)
MOST_GENES = 100_000  # in any annotation. Entrez ids run far higher.

TYPE_COLUMNS = ("feature_types", "feature_type", "modality")
MOST_TYPES = 50
GENE_TYPE = re.compile(r"gene([ _.]?expression)?|expression|m?rna|gex|endogenous", re.IGNORECASE)
OTHER_TYPE = re.compile(
    r"antibody|antigen|capture|peaks|control|codeword|blank|"
    r"^(adt|hto|ab|atac|custom|negative|prot(ein( expression)?)?)$",
    re.IGNORECASE,
)
OTHER_PREFIX = re.compile(r"blank[-_ ]?\d|neg(control|prb|ative\d)|\w+codeword|systemcontrol|falsecode|(adt|hto)[-_]")
OTHER_MARKS = ("blank", "neg", "codeword", "systemcontrol", "falsecode", "adt", "hto", "totalseq")
OTHER_SUFFIX = re.compile(r"[-_.](adt|totalseq[-_]?[a-d]?)$")


def in_memory(table: Any) -> pd.DataFrame:
    """`.obs` or `.var`, loaded if it was opened lazily."""
    return table if isinstance(table, pd.DataFrame) else table.to_memory()


def are_row_numbers(names: Sequence[str]) -> bool:
    """Whether these are the numbers that a table gets for want of names, perhaps with rows dropped since."""
    if not _most(_spread(names), str.isdecimal):
        return False
    return max(int(name) for name in names if name.isdecimal()) <= max(MOST_GENES, 2 * len(names))


def find_ids(var: pd.DataFrame) -> list[str]:
    """Ensembl ids without version or decoration, from the first column that mostly has them."""
    for column in (var.index, *_text_columns(var)):
        if _most(texts(_spread(column)), STABLE_ID.search):
            return [(found[1] if (found := STABLE_ID.search(text)) else text).upper() for text in texts(column)]
    return [""] * len(var)


def symbol_columns(var: pd.DataFrame) -> list[Column]:
    """The column that holds the symbols, or several that disagree and have an equal claim, or none."""
    samples = [(column, _bare_sample(column)) for column in (var.index, *_text_columns(var))]
    usable = [(column, sample) for column, sample in samples if _tell_genes_apart(sample)]
    if not usable:
        return []

    def claim(candidate: tuple[Column, list[str]]) -> tuple[bool, ...]:
        column, sample = candidate
        is_index = isinstance(column, pd.Index)
        named = not is_index and bool(SYMBOL_COLUMN.fullmatch(str(column.name)))
        return _look_like_symbols(sample), named, named and "symbol" in str(column.name).lower(), is_index

    usable.sort(key=lambda candidate: (claim(candidate), len(str(candidate[0].name))), reverse=True)
    (best, sample), best_claim = usable[0], claim(usable[0])
    if any(best_claim[1:]):
        return [best]
    rivals = [
        column
        for column, other in usable[1:]
        if claim((column, other)) == best_claim
        and 2 * sum(a.upper() == b.upper() for a, b in zip(sample, other, strict=True)) < len(sample)
    ]
    return [best, *rivals]


def bare_symbols(names: list[str]) -> list[str]:
    """Names without a genome's prefix, and without the id or chromosome that was joined to them."""
    names = _without_prefix(names)
    joined = "\n".join(names)  # most tables have no decoration, which one search shows
    if any(mark in joined for mark in ("__chr", "|", " (")):
        names = [SUFFIX.sub("", name) for name in names]
    if any(re.search(rf"{start}\d", joined.upper()) for start in ID_STARTS):  # plain letters are found soonest
        names = [_beside_id(name) for name in names]
    return names


def other_features(var: pd.DataFrame, names: list[str]) -> NDArray[np.bool_]:
    """Antibodies, peaks and control probes, known by their declared type or their name."""
    other = np.zeros(len(names), dtype=bool)
    text = "\n".join(name.replace("\n", " ") for name in names).lower()
    # A plain search finds the few suspects far sooner than the patterns could go through every name.
    starts = sorted(found.start() for mark in OTHER_MARKS for found in re.finditer(mark, text))
    row = 0
    for previous, start in zip([0, *starts], starts, strict=False):
        row += text.count("\n", previous, start)
        other[row] = bool(OTHER_PREFIX.match(names[row].lower()) or OTHER_SUFFIX.search(names[row].lower()))
    for column in _text_columns(var):
        kinds = column.unique()
        if len(kinds) <= MOST_TYPES and (
            column.name in TYPE_COLUMNS or any(map(GENE_TYPE.fullmatch, map(spell, kinds)))
        ):
            other |= column.isin([kind for kind in kinds if OTHER_TYPE.search(spell(kind))]).to_numpy()
    return other


def filtered_features(var: pd.DataFrame) -> NDArray[np.bool_]:
    """The genes that CELLxGENE says were set to zero in X."""
    if "feature_is_filtered" not in var.columns:
        return np.zeros(len(var), dtype=bool)
    return np.array([text.lower() in ("true", "1") for text in texts(var["feature_is_filtered"])])


def _text_columns(var: pd.DataFrame) -> list[pd.Series]:
    return [column for _, column in var.items() if column.dtype.kind in "OSUT"]


def _spread(entries: Any) -> Any:
    """About a hundred entries, from first to last."""
    return (entries.iloc if isinstance(entries, pd.Series) else entries)[:: len(entries) // 100 + 1]


def _most(sample: Sequence[str], test: Any) -> bool:
    filled = list(filter(None, sample))
    return 2 * sum(bool(test(text)) for text in filled) > len(filled)


def _bare_sample(column: Column) -> list[str]:
    return bare_symbols(texts(_spread(column)))


def _tell_genes_apart(sample: list[str]) -> bool:
    """Whether most entries differ from each other, and are neither numbers nor Ensembl ids."""
    names = {text for text in sample if not text.isdecimal() and not STABLE_ID.search(text)} - {""}
    return 3 * len(names) > len(sample)


def _look_like_symbols(sample: list[str]) -> bool:
    """Symbols are single short words that begin in many ways. Accessions begin alike, and descriptions are long."""
    stems = {found[1] for text in sample if (found := SYMBOL.fullmatch(text))}
    return len(stems) > 0.25 * len(sample) and _most(sample, SYMBOL.fullmatch) and not _most(sample, _is_sequence)


def _is_sequence(text: str) -> bool:
    return len(text) > 7 and not text.strip("ACGTN")


def _without_prefix(names: list[str]) -> list[str]:
    """Names without the beginnings, one for each genome, that nearly all of them have."""
    sample = list(filter(None, _spread(names)))
    heads = Counter(found[0] for name in sample if (found := PREFIX.match(name)))
    prefixes = {head for head, count in heads.items() if count >= max(3, 0.1 * len(sample))}
    if not prefixes or sum(heads[head] for head in prefixes) < 0.85 * len(sample):
        return names
    bare = [name[found.end() :] if (found := PREFIX.match(name)) and found[0] in prefixes else name for name in names]
    if len(set(bare)) < 0.9 * len(set(names)) or _most(_spread(bare), str.isdecimal):
        return names  # the beginnings are part of the names, as in "mean_area" or "feature_7"
    return _without_prefix(bare)


def _beside_id(name: str) -> str:
    """What is written before or after an id. An id that stands alone is the only name that its gene has."""
    if (found := STABLE_ID.search(name)) is None:
        return name
    return name[: found.start()].strip(SEPARATORS) or name[found.end() :].strip(SEPARATORS) or name
