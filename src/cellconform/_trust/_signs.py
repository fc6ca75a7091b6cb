"""Signs that a neighbourhood of the query is of a type that the reference lacks.

A batch effect makes every cell differ from the reference, so a neighbourhood is compared with its peers, the others
of its own samples. The yardstick is the peers that match the reference best, which need not be most of them.
"""

from typing import NamedTuple

import numpy as np

from .._arrays import Array, group_means, largest, one_hot, softmax, squares, unit
from .._shift import Survey

SIGNS = "misfit", "extra", "unchosen", "leaning", "outshone", "lost", "logits", "support"
_MARKERS = 20
_EXTRA_GENES = 10
_CLUSTER_STEPS = 16
_LEAST_CONTRAST = 0.25  # of a marker's level, above that in other types
_LEAST_OVERLAP = 0.25  # of what two neighbourhoods would share of their samples if all were mixed
_LEAST_SLOPE = 0.6  # of the query's gain
_CHOICE_SHARPNESS = 20
_KIN = 10
_FULL_SUPPORT = 60  # cells


class Signs(NamedTuple):
    """Neighbourhoods by `SIGNS`, one step of a walk between neighbourhoods, and their sizes and mean directions.

    `expected` are the means that the reference gives their predicted types.
    """

    table: Array
    walk: Array
    sizes: Array
    means: Array
    expected: Array


def measure_signs(survey: Survey, known: Array, labels: Array, known_logits: Array) -> Signs:
    """`known` are the directions of labelled reference cells."""
    links, pooling, cells, n_labels = survey.links, survey.pooling, survey.directions, known_logits.shape[1]
    cells, known = np.asarray(cells), np.asarray(known)
    walk, sizes, own_means = (pooling @ links).toarray(), survey.sizes, pooling @ cells

    def pooled(values: Array) -> Array:
        return walk @ (pooling @ values)

    means, mix = walk @ own_means, softmax(2 * np.log(pooled(softmax(survey.logits)) + 1e-6))
    counts, types = np.bincount(labels, minlength=n_labels), group_means(known, one_hot(labels, n_labels))
    within = np.maximum(np.bincount(labels, squares(known), n_labels) - counts * squares(types), 0)
    spread, expected = within.sum() / len(labels) + 1e-6, mix @ types
    support = 1 / np.einsum("ij,ij->i", walk @ (pooling @ pooling.T).toarray(), walk)
    # What chance alone puts between the two means. Cells lie a little closer to a centre that was fitted to them.
    noise = 1.2 * (pooled(squares(cells)) - walk @ squares(own_means)) / support
    noise += mix**2 @ ((within + spread) / np.maximum(counts, 1) ** 2)

    samples = pooled(one_hot(survey.codes, len(survey.samples)))
    peers = samples @ (samples / np.maximum(sizes @ samples / sizes.sum(), 1e-9)).T > _LEAST_OVERLAP
    peers |= (samples[:, :1] > 0.5) & (samples[:, ::2].sum(axis=1) > 0.5)  # the query as a whole
    np.fill_diagonal(peers, True)
    alignment, two_steps = survey.alignment, walk @ walk
    corrected = (means - samples @ alignment.offsets(cells, types)) / (samples @ alignment.gains)[:, None]

    # Each reference cell picks the neighbourhoods most like it. Those of an unseen type are passed over.
    centre = np.sqrt(counts) @ types / np.sqrt(counts).sum()
    axes = np.linalg.qr(np.hstack([survey.neighbourhoods.axes, (types - centre).T], dtype="f"))[0]
    cosines = unit(known @ axes - centre @ axes) @ unit((corrected - centre) @ axes).T
    liking = np.exp(_CHOICE_SHARPNESS * (cosines - 1), dtype=np.float32)
    chosen = (liking / (liking @ peers.astype(np.float32))).mean(axis=0)

    # A label can hold several kinds of cell. What its nearest reference cells show too is no sign of a new type.
    kin, _ = largest(cosines.T + np.log(mix[:, labels] + 1e-4) / _CHOICE_SHARPNESS, _KIN)
    local, own = walk @ known[kin].mean(axis=1), mix.argmax(axis=1)

    # What unrelated neighbourhoods share of a difference from the reference is the batch's, and no sign of a new type.
    residuals, unrelated = means - expected, (mix @ mix.T < 0.2) & (two_steps @ two_steps < 0.002)
    unrelated &= _differ_as_expected(means, expected, _LEAST_SLOPE * alignment.gains[0])
    shared = np.where(unrelated, unit(residuals) @ unit(residuals).T, 0).max(axis=1).clip(0)
    misfit = _log((squares(residuals) * (1 - shared**2) - noise) / spread, 0.02)
    best_misfits = np.sort(np.where(peers, misfit, np.inf), axis=1)[np.arange(len(walk)), (peers.sum(axis=1) - 1) // 10]

    due, seen = (
        table - table.mean(axis=1, keepdims=True)
        for table in (mix @ group_means(known_logits, one_hot(labels, n_labels)), pooled(survey.logits))
    )
    odd_logits = _log(squares(seen - due) / (squares(due) + 1e-6), 0.02)

    def beyond_peers(sign: Array) -> Array:
        return sign - (peers * chosen) @ sign / (peers @ chosen + 1e-12)

    faint = np.sqrt(spread / types.shape[1])  # a level that noise alone reaches
    markers = [_Markers.of(like, types, faint) for like in (expected, local)]
    of_neighbours = {
        "misfit": misfit - best_misfits,
        "extra": beyond_peers(_extra(means, expected, faint)),
        "unchosen": -_log((two_steps @ chosen) / (two_steps @ (sizes / (peers @ sizes))), 0.2).clip(max=0),
        "leaning": np.minimum(*(_leaning(corrected - like, types, own, spread) for like in (types[own], local))),
    }
    # These also rise along the edge of a known type, so they count only as far as a whole cluster shows them.
    of_cluster = {
        "outshone": np.minimum(*(each.outshone(means, peers) for each in markers)),
        "lost": markers[0].lost(means, faint),
        "logits": beyond_peers(odd_logits),
        "support": np.log(np.minimum(support / _FULL_SUPPORT, 1)),
    }
    long_walk = np.linalg.matrix_power(walk, _CLUSTER_STEPS)
    signs = {name: two_steps @ sign for name, sign in of_neighbours.items()}
    signs |= {name: long_walk @ sign for name, sign in of_cluster.items()}
    return Signs(np.column_stack([signs[name] for name in SIGNS]), walk, sizes, means, expected)


def answers_nearby(signs: Signs, nearest: Array, accepted: Array) -> Array:
    """Neighbourhoods by labels: about how many answers in the same cluster accept the label."""
    long_walk = np.linalg.matrix_power(signs.walk, _CLUSTER_STEPS)
    return (long_walk[nearest] / np.diag(long_walk)).T @ accepted


def _differ_as_expected(means: Array, expected: Array, slope: float) -> Array:
    """Which pairs do. The parts of one large cluster get different labels by chance, and do not."""
    return _pair_products(means, expected) > slope * _pair_products(expected, expected)


def _pair_products(first: Array, second: Array) -> Array:
    """For each pair of rows, their difference in `first` times their difference in `second`."""
    gram = first @ second.T
    return np.diag(gram)[:, None] + np.diag(gram) - (gram + gram.T)


class _Markers(NamedTuple):
    """The `genes` that mark each neighbourhood's predicted type, and their levels in that type and in most others."""

    genes: Array
    weights: Array
    due: Array
    background: Array

    @classmethod
    def of(cls, expected: Array, types: Array, faint: float) -> "_Markers":
        background = np.quantile(types, 0.25, axis=0)
        strength = np.maximum(expected - background, 0) ** 2 / (expected + background + faint)
        n_markers = int(np.clip(types.shape[1] // 3, 1, _MARKERS))
        genes = np.argpartition(-strength, n_markers - 1, axis=1)[:, :n_markers]
        weights, due = (np.take_along_axis(table, genes, 1) for table in (strength, expected))
        return cls(genes, weights + 1e-12, due, background[genes])

    def outshone(self, means: Array, peers: Array) -> Array:
        """How far they fall short of the peers that show them most."""
        brightest = (means.T[self.genes] * peers[:, None]).max(axis=2)
        shortfall = 1 - np.take_along_axis(means, self.genes, 1) / (brightest + 1e-6)
        # Where other types show the markers too, a cell of none of them still falls short by only so much.
        most = 1 - self.background / (self.due + 1e-6)
        shortfall, most = (np.average(each, axis=1, weights=self.weights) for each in (shortfall, most))
        return _log(np.minimum(shortfall / np.maximum(most, _LEAST_CONTRAST), 1), 0.1)

    def lost(self, means: Array, faint: float) -> Array:
        """How far they fall short of the reference."""
        ratios = (self.due + faint / 3) / (np.take_along_axis(means, self.genes, 1) + faint / 3)
        return np.average(np.log(ratios), axis=1, weights=self.weights)


def _extra(means: Array, expected: Array, faint: float) -> Array:
    """The strength of the few genes that are higher than both in the predicted type and in most of the query."""
    excess = np.maximum(means - np.maximum(expected, np.quantile(means, 0.2, axis=0)), 0) ** 2 / (means + faint)
    n_genes = min(_EXTRA_GENES, means.shape[1])
    return _log(np.partition(excess, -n_genes, axis=1)[:, -n_genes:].sum(axis=1), 0.01)


def _leaning(differences: Array, types: Array, own: Array, spread: float) -> Array:
    """How far each difference goes on the way from its own type to another."""
    rows, along, gaps = np.arange(len(own)), differences @ types.T, _pair_products(types, types)[own]
    way = np.where(types.any(axis=1), (along - along[rows, own][:, None]) / (gaps + 0.15 * spread), -1)
    way[rows, own] = -1
    return way.max(axis=1).clip(-0.2, 0.6)


def _log(values: Array, floor: float) -> Array:
    return np.log(np.maximum(values, 0) + floor)
