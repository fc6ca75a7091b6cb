"""The parts of the plots that the HTML report uses too. They are no public names."""

from ._canvas import MOST_ROWS
from ._coloring import STATUS_COLORS
from ._coordinates import default_basis, is_spatial
from ._embedding import MOST_PANELS
from ._known import Known, known_cells

__all__ = ["MOST_PANELS", "MOST_ROWS", "STATUS_COLORS", "Known", "default_basis", "is_spatial", "known_cells"]
