"""Placing cells on the reference's own map, such as its UMAP."""

import numpy as np

from .._arrays import Array, softmax, unit
from .._nearest import nearest
from .._threads import in_threads

_NEIGHBOURS = 6
_SHARPNESS = 10
_ROWS_AT_ONCE = 2048


def place_on_map(cells: Array, labels: Array, known: Array, known_labels: Array, coordinates: Array) -> Array:
    """Put each embedded cell among its nearest `known` cells of its label, which lie at `coordinates`."""
    placed, known = np.empty((len(cells), coordinates.shape[1]), np.float32), unit(known)

    def place(part: Array) -> None:
        own = np.flatnonzero(known_labels == labels[part[0]])
        own = own if len(own) else np.arange(len(known))
        found, cosines = nearest(unit(cells[part]), known[own], _NEIGHBOURS)
        places = coordinates[own[found]]
        # A type can have several islands, and a plain mean would land in the sea between them.
        gaps = np.sum([np.square(axis[:, :, None] - axis[:, None]) for axis in places.transpose(2, 0, 1)], axis=0)
        reach = np.sort(gaps, axis=2)[..., (found.shape[1] - 1) // 2]
        is_near = gaps[np.arange(len(part)), reach.argmin(axis=1)] <= reach.min(axis=1, keepdims=True)
        placed[part] = np.einsum("ij,ijk->ik", softmax(_SHARPNESS * cosines - 50 * ~is_near), places)

    groups = (np.flatnonzero(labels == label) for label in np.unique(labels))
    list(in_threads(place, (part for rows in groups for part in np.array_split(rows, len(rows) // _ROWS_AT_ONCE + 1))))
    return placed
