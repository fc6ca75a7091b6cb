"""What stored values are, and the way back to counts."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._sparse import wrap_csr
from ._blocks import as_csr
from ._ladder import whole_counts

Kind = Literal["counts", "normalised", "features", "scaled"]
WIDEST_FEATURE_TABLE = 1000
_SMALL_LOGARITHM = 0.25


@dataclass(frozen=True)
class Scale:
    """How stored values relate to counts."""

    kind: Kind
    description: str
    log_unit: float = 0.0
    tolerance: float = 0.0  # above zero where whole counts can be recovered
    has_offset: bool = False  # a zero is stored as something else, which is each cell's smallest value
    rounds: bool = False  # expected counts have a haze of small values, which would pass for expression

    @property
    def is_expression(self) -> bool:
        """Whether the values are proportional to counts, once any logarithm is undone."""
        return self.kind in ("counts", "normalised")

    @property
    def converts(self) -> bool:
        """Whether the stored values differ from those that are used."""
        return bool(self.log_unit or self.tolerance or self.rounds)

    def undo(self, block: sparse.csr_array) -> sparse.csr_array:
        """The block on the linear scale of counts. Its own buffers stay as they are."""
        if not self.converts or not block.nnz:
            return block
        if self.rounds:
            rounded = wrap_csr(np.rint(block.data), block.indices.copy(), block.indptr.copy(), block.shape[1])
            rounded.eliminate_zeros()
            return rounded
        if not block.data.all():
            block = block.copy()
            block.eliminate_zeros()
        data = _expm1(block.data * np.float32(self.log_unit)) if self.log_unit else block.data
        if self.tolerance and len(data):
            data = whole_counts(data, np.diff(block.indptr), self.tolerance)
        return wrap_csr(data, block.indices, block.indptr, block.shape[1])


COUNTS = Scale("counts", "counts")
FRACTIONAL_COUNTS = Scale("counts", "fractional counts")
EXPECTED_COUNTS = Scale("counts", "dense fractional counts, rounded", rounds=True)
FEATURES = Scale("features", "features that are not counts")
SCALED = Scale("scaled", "scaled values")


def _expm1(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """On most processors numpy's is nine times slower than its exp, so it gets only the values that need its digits."""
    found, small = np.exp(values), np.flatnonzero(values < _SMALL_LOGARITHM)
    found -= 1
    found[small] = np.expm1(values[small])
    return found


def without_offset(block: sparse.csr_array, ignored: NDArray[np.bool_] | None) -> sparse.csr_array:
    """The block less each cell's smallest value, which turns log(x + c) into log(x / c + 1). NaN stays NaN."""
    dense = block.toarray()
    counted = True if ignored is None else ~ignored
    floors = dense.min(axis=1, keepdims=True, where=np.isfinite(dense) & counted, initial=np.finfo(dense.dtype).max)
    return as_csr(np.subtract(dense, floors, out=dense, where=counted))


def wording(log_unit: float) -> str:
    """Normalised values under this base, in words."""
    base = "e" if log_unit == 1 else f"{np.exp(log_unit):.3g}"
    return f"log-normalised values (base {base})" if log_unit else "normalised values"
