"""Fast work on sparse rows, so that no stage has to make them dense."""

from ._columns import add_columns, move_columns, of_columns
from ._csr import per_entry, with_data, wrap_csr
from ._products import group_sums, product
from ._rows import Rows, ScaledRows, moved_rows

__all__ = [
    "Rows",
    "ScaledRows",
    "add_columns",
    "group_sums",
    "move_columns",
    "moved_rows",
    "of_columns",
    "per_entry",
    "product",
    "with_data",
    "wrap_csr",
]
