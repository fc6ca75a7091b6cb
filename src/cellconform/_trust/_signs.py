"""Signs that a neighbourhood of the query is of a type that the reference lacks."""

from typing import NamedTuple

import numpy as np

from .._arrays import Array, group_means, lengths, one_hot, softmax, squares, unit
from .._shift import Survey
from .._sparse import Rows, combined_rows, group_moments, squared_lengths
from ._markers import Markers
from ._matches import match_cells
from ._peers import Peers

SIGNS = "displaced", "echoed", "misfit", "extra", "leaning", "outshone", "lost", "logits", "disputed", "support"
_EXTRA_GENES = 10
_CLUSTER_STEPS = 16
_LEAST_SLOPE = 0.6  # of the query's gain
_FULL_SUPPORT = 60  # cells


class Signs(NamedTuple):
    """Neighbourhoods by `SIGNS`, one step of a walk between neighbourhoods, and their sizes and mean directions.

    `expected` are the means that the reference gives their predicted types. `cluster` is a walk that crosses one.
    """

    table: Array
    walk: Array
    cluster: Array
    sizes: Array
    means: Array
    expected: Array


def measure_signs(survey: Survey, known: Rows, labels: Array, known_logits: Array) -> Signs:
    """`known` are the directions of labelled reference cells."""
    links, pooling, cells, n_labels = survey.links, survey.pooling, survey.directions, known_logits.shape[1]
    walk, sizes, own_means = (pooling @ links).toarray(), survey.sizes, combined_rows(pooling, cells)

    def pooled(values: Array) -> Array:
        return walk @ (pooling @ values)

    predicted, membership = pooled(softmax(survey.logits)), one_hot(labels, n_labels)
    means, mix = walk @ own_means, softmax(2 * np.log(predicted + 1e-6))
    counts, (types, variances) = np.bincount(labels, minlength=n_labels), group_moments(known, labels, n_labels)
    within = counts * variances.sum(axis=1)
    spread, expected = within.sum() / len(labels) + 1e-6, mix @ types
    support = 1 / np.einsum("ij,ij->i", walk @ (pooling @ pooling.T).toarray(), walk)
    # What chance alone puts between the two means. Cells lie a little closer to a centre that was fitted to them.
    noise = 1.2 * (pooled(squared_lengths(cells)) - walk @ squares(own_means)) / support
    noise += mix**2 @ ((within + spread) / np.maximum(counts, 1) ** 2)

    matches, alignment = match_cells(survey, known, types, counts), survey.alignment
    samples = pooled(one_hot(survey.codes, len(survey.samples)))
    corrected = (means - samples @ alignment.offsets(cells, types)) / (samples @ alignment.gains)[:, None]
    gathering, two_steps = pooling @ matches.around, walk @ walk
    step = (gathering @ links).toarray()  # through the cells' own neighbours, it leaks less between close types
    cluster = np.linalg.matrix_power(step, _CLUSTER_STEPS)

    # A label can hold several kinds of cell. What its matches of that label show too is no sign of a new type.
    kin = (pooling @ matches.to_known).tocoo()
    kin.data *= mix[kin.row, labels[kin.col]]
    local = (walk @ combined_rows(kin, known) + 1e-3 * expected) / (walk @ kin.sum(axis=1) + 1e-3)[:, None]

    # What unrelated neighbourhoods share of a difference from the reference is the batch's, and no sign of a new type.
    residuals, of_other_types = means - expected, mix @ mix.T < 0.2
    unrelated = of_other_types & (two_steps @ two_steps < 0.002)
    unrelated &= _differ_as_expected(means, expected, _LEAST_SLOPE * alignment.gains[0])
    misfit = _log((squares(residuals) * (1 - _echo(residuals, unrelated) ** 2) - noise) / spread, 0.02)
    peers = Peers.of(samples, sizes, matches.mutual @ links, two_steps @ misfit)

    due, seen = (
        table - table.mean(axis=1, keepdims=True)
        for table in (mix @ group_means(known_logits, membership), pooled(survey.logits))
    )
    faint, own = np.sqrt(spread / types.shape[1]), mix.argmax(axis=1)  # a level that noise alone reaches
    markers = [Markers.of(like, types, faint) for like in (expected, local)]
    displacement = _log(lengths(matches.unshared), 0.01) + 2 * _log(lengths(matches.offsets), 0.01)
    leaning = np.minimum(*(_leaning(corrected - like, types, own, spread) for like in (types[own], local)))
    dispute = _apart(pooled(matches.to_known @ membership), predicted, types, counts)
    signs = {
        "displaced": peers.standing_out(gathering @ displacement),
        "echoed": peers.beyond(step @ _echo(pooling @ matches.offsets, of_other_types)),
        "misfit": two_steps @ peers.beyond_best(misfit),
        "extra": peers.standing_out(step @ _extra(means, expected, faint)),
        "leaning": two_steps @ leaning,
        # These also rise along the edge of a known type, so they count only as far as a whole cluster shows them.
        "outshone": cluster @ _log(np.minimum(*(each.outshone(means, peers.members) for each in markers)), 0.1),
        "lost": cluster @ markers[0].lost(means, faint),
        "logits": peers.beyond(cluster @ _log(squares(seen - due) / (squares(due) + 1e-6), 0.02)),
        "disputed": peers.standing_out(cluster @ _log(dispute, 0.005)),
        "support": cluster @ np.log(np.minimum(support / _FULL_SUPPORT, 1)),
    }
    return Signs(np.column_stack([signs[name] for name in SIGNS]), walk, cluster, sizes, means, expected)


def answers_nearby(signs: Signs, nearest: Array, accepted: Array) -> Array:
    """Neighbourhoods by labels: about how many answers in the same cluster accept the label."""
    return (signs.cluster[nearest] / signs.cluster.max(axis=0)).T @ accepted


def _echo(differences: Array, pairs: Array) -> Array:
    """Each difference's largest cosine with one that it is paired with, or 0."""
    directions = unit(differences)
    return np.where(pairs, directions @ directions.T, 0).max(axis=1).clip(0)


def _differ_as_expected(means: Array, expected: Array, slope: float) -> Array:
    """Which pairs do. The parts of one large cluster get different labels by chance, and do not."""
    return _pair_products(means, expected) > slope * _pair_products(expected, expected)


def _pair_products(first: Array, second: Array) -> Array:
    """For each pair of rows, their difference in `first` times their difference in `second`."""
    gram = first @ second.T
    return np.diag(gram)[:, None] + np.diag(gram) - (gram + gram.T)


def _apart(first: Array, second: Array, types: Array, counts: Array) -> Array:
    """The squared distance between two mixtures of the types, over the mean one between types."""
    present = types[counts > 0]
    return squares((first - second) @ types) / (_pair_products(present, present).mean() + 1e-6)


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
