"""The values of one object, read in checked blocks on a scale that reference and query share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from .._sparse import wrap_csr
from .._threads import in_threads
from ._blocks import Block, as_csr, join
from ._genes import Genes
from ._ladder import LARGEST_LN
from ._mixtures import second_scale
from ._recognise import negative_share, recognise
from ._scale import FEATURES, SCALED, WIDEST_FEATURE_TABLE, Kind, Scale, without_offset
from ._storage import Matrix

DENSE_VALUES = 2**22
R_MISSING = -(2**31)  # NA in an integer matrix
WAY_OUT = "Keep counts or log-normalised values in a layer or in .raw, and point to them with `layer` or `use_raw`."


class UnusableValuesError(Exception):
    """A block holds values that its scale cannot have. `Values.refuse` then finds them all."""


class MixedScalesError(UnusableValuesError):
    """A block holds cells on another scale. The message says which two."""


@dataclass(frozen=True)
class Reader:
    """Checks and converts blocks. It holds no data, so it is cheap to send to a worker."""

    scale: Scale
    ignored: NDArray[np.bool_] | None  # columns that are not genes, and may be on another scale

    @property
    def limits(self) -> tuple[np.float32, np.float32]:
        """The smallest and largest value that may be stored."""
        largest = np.finfo(np.float32).max
        if not self.scale.is_expression:
            return -largest, largest
        return np.float32(0), np.float32(LARGEST_LN / self.scale.log_unit) if self.scale.log_unit else largest

    def stored(self, block: Block) -> sparse.csr_array:
        """The stored values as CSR, with zeros in the ignored columns and for genes that were not seen."""
        block = as_csr(block)
        if self.scale.has_offset:
            block = without_offset(block, self.ignored)
        if self.ignored is None:
            return block
        data = np.where(self.ignored[block.indices], np.float32(0), block.data)
        return wrap_csr(data, block.indices, block.indptr, block.shape[1])

    def checked(self, block: Block) -> Block:
        """The stored values, dense if they are features."""
        if not self.scale.is_expression:
            dense = block.toarray() if sparse.issparse(block) else block
            dense = np.where(self.ignored, 0, dense) if self.ignored is not None else dense
            if not np.isfinite(dense).all():
                raise UnusableValuesError
            return np.ascontiguousarray(dense, dtype=np.float64 if dense.dtype == np.float64 else np.float32)
        block = self.stored(block)
        if mixture := second_scale(block, self.scale):
            raise MixedScalesError(mixture)
        # Read as unsigned integers, negative numbers, infinities and NaN all exceed any finite float: one pass.
        if block.data.view(np.uint32).max(initial=0) > self.limits[1].view(np.uint32) and self.faults(block, 0):
            raise UnusableValuesError
        return block

    def convert(self, block: Block) -> Block:
        """The block as `Values` hands it out."""
        block = self.checked(block)
        return self.scale.undo(block) if self.scale.is_expression else block

    def apply(self, function: Callable[[Block, int], Any], block: Block, start: int) -> tuple[int, Any]:
        """Run a function on a converted chunk."""
        return start, function(self.convert(block), start)

    def faults(self, block: Block, start: int) -> dict[str, tuple[int, int, int]]:
        """For each sort of unusable value in the block: their number, and the row and column of the first."""
        block, (least, most) = self.stored(block), self.limits
        finite = np.isfinite(block.data)
        sorts = {
            "NaN or infinite": ~finite,
            "missing (NA)": (block.data == R_MISSING) & (least == 0),
            "negative": finite & (block.data < least) & (block.data != R_MISSING),
            "impossibly large": finite & (block.data > most),
        }
        found = {}
        for sort, mask in sorts.items():
            if len(places := np.flatnonzero(mask)):
                row = int(np.searchsorted(block.indptr, places[0], side="right")) - 1
                column = block.indices[places[places < block.indptr[row + 1]]].min()
                found[sort] = (len(places), start + row, int(column))
        return found


@dataclass(frozen=True)
class Values:
    """A matrix of cells by genes, and what it holds.

    Kinds "counts" (whole, or fractional where stored so) and "normalised" are expression and come as float32 CSR on a
    linear scale. Kinds "features" and "scaled" come dense and as stored: `is_expression` tells the two groups apart.
    """

    matrix: Matrix
    genes: Genes
    scale: Scale
    role: str
    place: str
    cell_names: pd.Index
    sample: sparse.csr_array | None  # the rows that the scale was judged from; None for an embedding
    declared_unit: float | None = None  # ln(base), if the object says that it was logged

    @property
    def n_cells(self) -> int:
        """The number of rows."""
        return self.matrix.shape[0]

    @property
    def kind(self) -> Kind:
        """What the values are, once converted."""
        return self.scale.kind

    @property
    def is_expression(self) -> bool:
        """Whether blocks are sparse and proportional to counts."""
        return self.scale.is_expression

    @property
    def description(self) -> str:
        """What was found and where, for the log."""
        return f"{self.scale.description} in {self.place}"

    @property
    def reader(self) -> Reader:
        """The converter of this matrix's blocks."""
        ignored = self.genes.ignored
        return Reader(self.scale, ignored if ignored.any() else None)

    def rows(self, rows: NDArray[np.intp]) -> Block:
        """A copy of these rows, given in ascending order; if sparse, with sorted indices and no stored zeros."""
        matrix, rows, reader = self.matrix, np.asarray(rows), self.reader

        def read(some: NDArray[np.intp]) -> Block:
            return reader.convert(matrix.take(some) if len(some) else np.zeros((0, matrix.shape[1]), np.float32))

        # Dense counts shrink many times over as they are converted, so only some are held at once.
        n_parts = len(rows) * matrix.shape[1] // DENSE_VALUES * (matrix.is_dense and self.is_expression) + 1
        try:
            block = join(list(in_threads(read, np.array_split(rows, n_parts))), 0)
        except UnusableValuesError as error:
            self.refuse(error)
        if self.is_expression:
            block.sum_duplicates()
            if not block.data.all():
                block.eliminate_zeros()
        return block

    def map_chunks(self, function: Callable[[Block, int], Any]) -> Iterator[tuple[int, Any]]:
        """Yield `(start, function(block, start))` for each chunk, in order.

        A block may share memory with the user's matrix, so `function` must not change it. Its indices may be
        unsorted and it may store zeros.
        """
        try:
            yield from self.matrix.map(partial(self.reader.apply, function), f"Reading the {self.role}")
        except UnusableValuesError as error:
            self.refuse(error)

    def check(self) -> None:
        """Refuse unusable values in any row."""
        reader = self.reader
        try:
            for chunk in self.matrix.chunks:
                reader.checked(self.matrix.read(*chunk))
        except UnusableValuesError as error:
            self.refuse(error)

    def refuse(self, error: UnusableValuesError) -> NoReturn:
        """Count the unusable values of the whole matrix, and say where the first one is."""
        if isinstance(error, MixedScalesError):
            raise ValueError(
                f"The {self.role}'s {self.place} holds {error}, as after joining samples that were treated "
                f"differently. Join them as counts, or treat them alike. {WAY_OUT}"
            ) from None
        chunks = [found for found in self.matrix.map(self.reader.faults, f"Checking the {self.role}") if found]
        sort = next(iter(chunks[0]))
        number = sum(found[sort][0] for found in chunks if sort in found)
        _, row, column = chunks[0][sort]
        advice = "Remove those cells or genes, or fill the values in."
        if sort == "negative":
            advice = (
                f"The rest are {self.scale.description}, which cannot be below zero. If a correction such as "
                "CellBender's left these, set them to zero, as with `adata.X = adata.X.maximum(0)` for a sparse X."
            )
        elif sort == "impossibly large":
            advice = f"The other cells are logged: were samples on different scales joined? {WAY_OUT}"
        raise ValueError(
            f"The {self.role}'s {self.place} holds {number:,} {sort} value{'s' * (number > 1)}, the first at cell "
            f"{str(self.cell_names[row])!r} (row {row}), gene {self.genes.names[column]!r} (column {column}). {advice}"
        ) from None

    def paired_with(self, reference_kind: str) -> "Values":
        """These values on the footing of a reference of that kind."""
        if self.sample is None:
            return self
        negative = negative_share(self.sample)
        if reference_kind in ("counts", "normalised"):
            scale = self.scale
            if self.kind == "features":
                scale = recognise(self.sample, self.genes.ignored, self.declared_unit, expect_expression=True)
            if scale.is_expression:
                return replace(self, scale=scale)
            found = "corrected or transformed values, some negative," if scale == FEATURES else scale.description
            raise ValueError(f"The query has only {found} in {self.place}, but the reference has counts. {WAY_OUT}")
        if reference_kind == "scaled":
            if self.kind == "scaled" or negative > 0.1:
                return replace(self, scale=SCALED)
            raise ValueError(
                f"The reference has only scaled values, but the query has {self.description}. {WAY_OUT} "
                "If both hold values that were scaled together in X, pass use_raw=False."
            )
        if negative > 0.45 and self.n_cells > 30:
            raise ValueError(
                f"The query has only scaled values in {self.place}, but the reference's are not. {WAY_OUT}"
            )
        if self.kind == "counts" and self.matrix.shape[1] > WIDEST_FEATURE_TABLE:
            raise ValueError(
                f"The query has {self.description}, but the reference's values are not counts: they look imputed, "
                f"corrected, scaled, or logged with an offset. {WAY_OUT}"
            )
        return replace(self, scale=FEATURES)
