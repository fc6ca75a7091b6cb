"""From signs to the probability that a cell's type is not in the reference, and to the cells called novel."""

import numpy as np
from scipy.special import logit

from .._arrays import Array
from .._tuned import TUNED
from ._signs import SIGNS, Signs


def unseen_log_odds(signs: Signs, *, is_foreign: bool) -> Array:
    """For each neighbourhood. In a query that may be of a foreign tissue, none can vouch for another."""
    log_odds = TUNED.unseen_intercept + signs.table @ TUNED.group("unseen_", SIGNS)
    return np.maximum(log_odds, logit(TUNED.suspect_from) + 0.01) if is_foreign else log_odds


def with_doublets(unseen: Array, doublet: Array) -> tuple[Array, Array]:
    """The probability of being either, and which cells are rather doublets.

    Those are told from known types alone, so a cell that is probably unseen is none, however much it looks like one.
    """
    return (unseen + (1 - unseen) * doublet).astype(np.float32), (doublet > unseen) & (unseen < 0.5)


def novel_cells(unseen: Array, rate: float) -> Array:
    """The most cells whose odds of being unseen pass 3, and of which under `rate` are expected to be known."""
    odds = TUNED.novel_odds * unseen.astype(np.float64)
    known = (1 - unseen) / (1 - unseen + odds)
    likely = np.sort(known[known < 1 / 4])
    return known <= likely[np.cumsum(likely) < rate * np.arange(1, len(likely) + 1)].max(initial=-1)
