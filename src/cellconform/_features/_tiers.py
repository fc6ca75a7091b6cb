"""Which cells are guarded together for their depth, and which have too few counts to be confident of."""

import numpy as np

from .._arrays import Array

TIER_RATIO = 4
_POOREST_TIER = 2


def depth_tiers(relative_depths: Array) -> tuple[Array, Array]:
    """0 for cells of the usual depth and one more for each fourfold loss, and which cells are in the poorest tier."""
    tiers = np.sum([relative_depths <= TIER_RATIO ** -(tier + 1) for tier in range(_POOREST_TIER)], axis=0, dtype="i4")
    return tiers, tiers == _POOREST_TIER
