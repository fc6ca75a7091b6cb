"""From values to what classifiers see: shared genes, matched depth, scaling and the integrated embedding."""

from ._cells import ReferenceCells, on_genes, read_rows
from ._copies import fingerprints, has_copies, is_copy
from ._depth import as_molecules, depth_classes, depths_of, is_shallower, logged, thin
from ._embedding import Embedding, fit_embedding
from ._genes import markers
from ._harmony import Atlas, BatchMapping, has_harmony
from ._maps import place_on_map
from ._own_pca import check_shared_embedding
from ._panels import Panels, find_panels
from ._profiles import TypeProfiles
from ._space import GeneSpace, fit_space
from ._tiers import TIER_RATIO, depth_tiers

__all__ = [
    "TIER_RATIO",
    "Atlas",
    "BatchMapping",
    "Embedding",
    "GeneSpace",
    "Panels",
    "ReferenceCells",
    "TypeProfiles",
    "as_molecules",
    "check_shared_embedding",
    "depth_classes",
    "depth_tiers",
    "depths_of",
    "find_panels",
    "fingerprints",
    "fit_embedding",
    "fit_space",
    "has_copies",
    "has_harmony",
    "is_copy",
    "is_shallower",
    "logged",
    "markers",
    "on_genes",
    "place_on_map",
    "read_rows",
    "thin",
]
