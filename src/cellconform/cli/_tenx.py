"""Count matrices in the layouts of Cell Ranger, which STARsolo, CellBender and GEO's downloads share."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import io, sparse

from .._messages import listing

MATRIX = re.compile(r"(.*)\.mtx(\.gz)?")
TABLE = re.compile(r"(.*)\.(tsv|txt)(\.gz)?")
# The words of a path that say what a file is, and not whose.
STANDARD_WORDS = re.compile(
    r"\.(mtx|gz|h5|h5ad|h5mu|zarr|loom)\b|Solo\.out$|^(Gene(Full\w*)?|outs|count|per_sample_outs)$|"
    r"(^sample_)?(?<![a-z])(filtered|raw)(?![a-z])|(feature_bc_|cell_feature_)?matrix|gene_bc_matrices(_h5|_mex)?"
)
NOT_GENES = re.compile(r"SJ|Velocyto|analysis|.*_(probe|peak|tf)_bc_matrix.*|.*\.zarr")
DEEPEST = 5  # folders below the one that is given, as in run/outs/per_sample_outs/sample/count/matrix


@dataclass(frozen=True)
class Counts:
    """An .h5 or .mtx file. Cell Ranger 2 has a folder for each genome."""

    path: Path

    @property
    def genome(self) -> str | None:
        """The genome that the folder is named after."""
        in_genome = "gene_bc_matrices" in self.path.parent.parent.name and not is_h5(self.path)
        return self.path.parent.name if in_genome else None

    @property
    def sample(self) -> tuple[str, ...]:
        """What the files of one sample have in common."""
        return own_words(self.path.parent.parent if self.genome else self.path)

    @property
    def rank(self) -> tuple[bool, ...]:
        """Of one sample's files the least is read: called cells before all droplets, and STARsolo's Gene first."""
        near = "/".join(self.path.parts[-3:])
        return "filtered" not in near, bool(re.search(r"(?<![a-z])raw(?![a-z])", near)), "GeneFull" in near


def own_words(path: Path) -> tuple[str, ...]:
    """The parts of a path without the names that every run has."""
    return tuple(word for part in path.parts if (word := STANDARD_WORDS.sub("", part).strip("_-. ")))


def is_h5(path: Path) -> bool:
    """Whether the file is HDF5, in place of Matrix Market."""
    return not MATRIX.fullmatch(path.name)


def genomes_in(file: h5py.File) -> list[str]:
    """The groups that hold a matrix: "matrix", or one for each genome before Cell Ranger 3."""
    return [name for name, part in file.items() if isinstance(part, h5py.Group) and {"barcodes", "indptr"} <= set(part)]


def find_samples(folder: Path, genome: str | None) -> list[Counts]:
    """One matrix for each sample in the folder or below it."""
    by_sample: dict[tuple[str, ...], list[Counts]] = {}
    for counts in _matrices(folder.absolute(), DEEPEST):
        by_sample.setdefault(counts.sample, []).append(counts)
    chosen = []
    for files in by_sample.values():
        wanted = _choose_genome(sorted({counts.genome for counts in files if counts.genome}), genome)
        files = [counts for counts in files if counts.genome in (None, wanted)]
        chosen.append(min(files, key=lambda counts: (counts.rank, is_h5(counts.path))))
    return chosen


def _matrices(folder: Path, depth: int) -> Iterator[Counts]:
    # macOS leaves a "._" file beside each file that it copies to another system.
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    entries = [entry for entry in entries if not NOT_GENES.fullmatch(entry.name)]
    entries = [entry for entry in entries if entry.name in ("outs", "per_sample_outs")] or entries
    has_main = any(MATRIX.fullmatch(entry.name) and "matrix" in entry.name for entry in entries)
    for entry in entries:
        if entry.is_dir():
            yield from _matrices(entry, depth - 1) if depth else ()
        elif MATRIX.fullmatch(entry.name):
            # STARsolo's UniqueAndMult-EM.mtx and the like are other counts of the same cells.
            if "matrix" in entry.name or not has_main or _table_of(entry, "barcodes"):
                yield Counts(entry)
        elif entry.suffix == ".h5":
            try:
                with h5py.File(entry, "r") as file:
                    yield from [Counts(entry)] if genomes_in(file) else []
            except OSError as error:  # skipping it could lose a sample
                raise ValueError(f"{entry.name!r} is damaged: {error}") from error


def read_counts(counts: Counts, genome: str | None) -> tuple[AnnData, bool]:
    """The cells with the features of one genome, and whether the file names its genomes."""
    if is_h5(counts.path):
        from .._compiled import import_scanpy

        with h5py.File(counts.path, "r") as file:
            groups = genomes_in(file)
        group = None if "matrix" in groups else _choose_genome(groups, genome)
        adata = import_scanpy().io.read_10x_h5(counts.path, genome=group, gex_only=False)
        if group:
            return adata, True
    else:
        adata = _read_mtx(counts.path)
    var = adata.var
    genomes = var["genome"] if "genome" in var else var["gene_ids"].str.extract(r"^(.+?)_+ENS", expand=False).fillna("")
    names = sorted(set(genomes) - {""})  # antibodies have none
    wanted = _choose_genome(names, genome)
    return adata[:, genomes.isin([wanted, ""]).to_numpy()].copy() if len(names) > 1 else adata, bool(
        names or counts.genome
    )


def _choose_genome(present: list[str], genome: str | None) -> str | None:
    if genome in present or not present:
        return genome
    if genome is None and len(present) == 1:
        return present[0]
    lack = "" if genome is None else f", and not {genome!r}"
    raise ValueError(f"It has the genomes {listing(present)}{lack}. Choose one with --genome.")


def _read_mtx(path: Path) -> AnnData:
    """Scanpy's reader takes only two of the ways in which these three files are named and compressed."""
    barcodes, features = _table_of(path, "barcodes"), _table_of(path, "features|genes", may_be_shared=True)
    if barcodes is None or features is None:
        lacking = "barcodes.tsv" if barcodes is None else "features.tsv or genes.tsv"
        raise ValueError(f"There is no {lacking} beside it, with the same prefix.")
    cells, genes = _read_table(barcodes)[0], _read_table(features).iloc[:, :3]
    matrix = io.mmread(path)
    if matrix.shape != (len(genes), len(cells)):
        raise ValueError(
            f"It has {matrix.shape[0]:,} rows and {matrix.shape[1]:,} columns, but {features.name!r} lists "
            f"{len(genes):,} genes and {barcodes.name!r} {len(cells):,} cells."
        )
    var = genes.rename(columns={0: "gene_ids", 2: "feature_types"}).drop(columns=1, errors="ignore")
    var.index = pd.Index(genes[min(1, genes.shape[1] - 1)].tolist())
    return AnnData(sparse.csr_matrix(matrix.T, dtype=np.float32), obs=pd.DataFrame(index=cells.tolist()), var=var)


def _table_of(matrix: Path, role: str, *, may_be_shared: bool = False) -> Path | None:
    """The table that is named as the matrix is, but for its role. A series on GEO may have one of genes for all."""

    def rest(name: str, words: str) -> list[str]:
        return re.findall(r"[^-_. ]+", re.sub(f"(.*)({words})", r"\1", name))

    tables = {
        entry: rest(found[1], role)
        for entry in sorted(matrix.parent.iterdir())
        if (found := TABLE.fullmatch(entry.name)) and re.search(role, found[1]) and not entry.name.startswith(".")
    }
    wanted = rest(matrix.name.partition(".mtx")[0], "matrix|counts")
    own = [entry for entry, words in tables.items() if words == wanted]
    if not own and may_be_shared and len(tables) == 1:
        own = [
            entry
            for entry, words in tables.items()
            if not _table_of(matrix.with_name("_".join([*words, "matrix.mtx"])), "barcodes")
        ]
    return own[0] if own else None


def _read_table(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t", header=None, dtype=str, na_filter=False)
