"""The sampled cells' nearest neighbours: among themselves, and to and from the reference's cells."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._arrays import Array, unit
from .._nearest import nearest
from .._shift import Survey
from .._sparse import Rows

_OWN_NEIGHBOURS = 15
_MATCHES = 10


class Matches(NamedTuple):
    """`around` takes the mean over each cell's nearest in the query, and `to_known` over its matches in the reference.

    `mutual` is how far a cell's matches pick it in turn, and never quite 0.
    `offsets` lead from the matches to the cells. `unshared` is what is left of them after the way back: a known type
    that has shifted is still the best match of its reference cells, while an unseen one is passed over.
    """

    around: sparse.csr_array
    to_known: sparse.csr_array
    mutual: Array
    offsets: Array
    unshared: Array


def match_cells(survey: Survey, known: Rows, types: Array, counts: Array) -> Matches:
    """`types` are the means of the `known` cells' directions, over `counts` of them."""
    centre = (np.sqrt(counts) @ types / np.sqrt(counts).sum()).astype(np.float32)
    # The query's axes show types that the reference's cannot, and the types' own keep the rare ones apart.
    axes = np.linalg.qr(np.hstack([survey.neighbourhoods.axes, (types - centre).T], dtype=np.float32))[0]
    scores, alignment, codes = survey.directions @ axes, survey.alignment, survey.codes
    scores = (scores - alignment.offsets(scores, types @ axes)[codes]) / alignment.gains[codes, None]
    cells, known = (unit(each - centre @ axes) for each in (scores, known @ axes))

    # A rare type has too few cells to fill the matches, and those of other types would make it look displaced.
    to_known = _mean_of_nearest(cells, known, counts[survey.logits.argmax(axis=1)].clip(1, _MATCHES))
    around, to_query = _mean_of_nearest(cells, cells, _OWN_NEIGHBOURS), _mean_of_nearest(known, cells, _MATCHES)
    # Noise cancels when offsets are averaged as vectors, and what the cells have in common remains.
    offsets = around @ (around @ (cells - to_known @ known))
    unshared = around @ (around @ (offsets - to_known @ (to_query @ offsets)))
    return Matches(around, to_known, to_known.multiply(to_query.T).sum(axis=1) + 1e-4, offsets, unshared)


def _mean_of_nearest(cells: Array, among: Array, k: int | Array) -> sparse.csr_array:
    counts = np.broadcast_to(np.minimum(k, len(among)), len(cells))
    found, _ = nearest(cells, among, int(counts.max()))
    weights, kept = np.repeat(1 / counts, counts).astype(np.float32), np.arange(found.shape[1]) < counts[:, None]
    return sparse.csr_array((weights, found[kept], np.append(0, counts.cumsum())), shape=(len(cells), len(among)))
