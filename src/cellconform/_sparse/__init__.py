"""Fast work on sparse rows, so that no stage has to make them dense."""

from ._columns import add_columns, move_columns, of_columns
from ._csr import intact, per_entry, view_rows, with_data, wrap_csr
from ._products import group_sums, product, row_squares, with_rows_added
from ._rows import Rows, ScaledRows, combined_rows, group_moments, moved_rows, products, squared_lengths

__all__ = [
    "Rows",
    "ScaledRows",
    "add_columns",
    "combined_rows",
    "group_moments",
    "group_sums",
    "intact",
    "move_columns",
    "moved_rows",
    "of_columns",
    "per_entry",
    "product",
    "products",
    "row_squares",
    "squared_lengths",
    "view_rows",
    "with_data",
    "with_rows_added",
    "wrap_csr",
]
