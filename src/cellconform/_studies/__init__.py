"""Several studies as one reference: their labels merged, their genes completed, and broad labels made fine."""

from ._complete import completed, measured_shares
from ._detect import find_studies
from ._merge import Kinship, merge_by_expression
from ._pool import Pool, repeated_cells
from ._refine import refined
from ._spellings import parted

__all__ = [
    "Kinship",
    "Pool",
    "completed",
    "find_studies",
    "measured_shares",
    "merge_by_expression",
    "parted",
    "refined",
    "repeated_cells",
]
