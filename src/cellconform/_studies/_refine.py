"""Giving the cells of a broad label, such as "T cell", to the finer labels that they belong to."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from .._arrays import Array, group_means, one_hot, principal_axes, softmax, squares, unit
from .._features import ReferenceCells, fit_space
from .._sparse import Rows, combined_rows, moved_rows

_AXES = 20
_FEWEST = 5  # cells of a finer label, of a group that is judged as one, and of a broad label that is to remain
_OUTLYING = 4  # standard deviations from a finer type, more than a change of study explains
_NOTABLE, _NEARLY_ALL = 0.3, 0.7  # shares of a group of cells that a finer type accounts for
_REMAINING = 0.15  # the least share of its cells with which a broad label remains
_ACROSS_BATCHES = 1.5  # the temperature of discriminants that are applied to other batches than their own
_STEPS = 5  # of aligning batches with the finer types


def refined(cells: ReferenceCells, under: Array, rng: np.random.Generator, *, is_embedding: bool) -> Array:
    """The cells' labels, with those of a broad label moved to the finer types that they cannot be told from.

    The others keep it, since a reference seldom names every kind of T cell. `under` is labels by labels.
    """
    labels, batches = cells.labels.copy(), cells.batches
    scaled = fit_space(cells, len(under), n_top_genes=None, is_embedding=is_embedding)[1]
    for broad in sorted(np.flatnonzero(under.any(axis=1)).tolist(), key=lambda label: under[label].sum()):
        is_broad = labels == broad
        is_fine = (under[broad] & (np.bincount(labels, minlength=len(under)) >= _FEWEST))[labels]
        if not is_fine.any():
            continue
        # Where some batch has split all such cells, one with only the broad label just did not look closer.
        n_broad, n_fine = _n_labels(batches, labels, is_broad), _n_labels(batches, labels, is_fine)
        is_unsplit = (n_fine[batches] == 0) & (n_fine[n_broad == 0] > 1).any()
        kinds, codes = np.unique(labels[is_fine], return_inverse=True)
        nearest, fits = np.zeros(len(labels), np.intp), np.zeros(len(labels), dtype=bool)
        effects = _batch_effects(scaled, labels, batches)
        for unsplit in True, False:
            if not len(rows := np.flatnonzero(is_broad & (is_unsplit == unsplit))):
                continue
            both = np.concatenate([rows, np.flatnonzero(is_fine)])
            family = moved_rows(scaled[both], effects, np.ones(len(effects), np.float32), batches[both])
            family = family @ principal_axes(family, min(_AXES, len(both) // 10 + 1), rng)
            nearest[rows], fits[rows] = _place(
                family[: len(rows)], family[len(rows) :], codes, batches[rows], unsplit, rng
            )
        n_left = np.count_nonzero(is_broad & ~fits)
        if n_left < min(max(_FEWEST, _REMAINING * is_broad.sum()), fits.sum()):
            fits = is_broad
        labels[fits] = kinds[nearest[fits]]
    return labels


def _n_labels(batches: Array, labels: Array, among: Array) -> Array:
    """For each batch, the number of labels that these cells have in it."""
    return np.bincount(np.unique([batches[among], labels[among]], axis=1)[0], minlength=batches.max() + 1)


def _batch_effects(scaled: Rows, labels: Array, batches: Array) -> Array:
    """Batches by genes: least squares for the mean of a type in a batch as the sum of an effect of each."""
    pairs, codes, sizes = np.unique([batches, labels], axis=1, return_inverse=True, return_counts=True)
    n_batches = batches.max() + 1
    design = sparse.hstack([one_hot(pairs[0], n_batches), one_hot(pairs[1], labels.max() + 1)], format="csr")
    weighted = design.T.multiply(np.sqrt(sizes)).tocsr()
    # What could be the effect of either goes to the type.
    penalty = sparse.diags_array(np.where(np.arange(design.shape[1]) < n_batches, 1e-2, 1e-5))
    means = combined_rows(one_hot(codes.ravel(), len(sizes)).T, scaled) / sizes[:, None]
    return splu((weighted @ design + penalty).tocsc()).solve(weighted @ means)[:n_batches].astype(np.float32)


def _place(
    own: Array, known: Array, codes: Array, batches: Array, unsplit: bool, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The finer type of each of the broad label's cells by linear discriminants, and whether the cell fits it."""
    sizes = np.bincount(codes)
    means = group_means(known, one_hot(codes, len(sizes)))
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov((known - means[codes]).T)))
    whiten = axes / np.sqrt(variances + variances.mean() * len(variances) / len(known) + 1e-12)
    own, known, means = own @ whiten, known @ whiten, means @ whiten
    # Only unsplit cells are known to be of these types, in whatever shares, so that their misfit is their batch's.
    for _ in range(_STEPS * unsplit):
        misfits = own - softmax(own @ means.T - squares(means) / 2 + np.log(sizes)) @ means
        own = own - group_means(misfits, one_hot(batches, batches.max() + 1))[batches]
    # A type is drawn by its probability. The likeliest would make the types look more distinct than they are.
    logits = (cells @ means.T - squares(means) / 2 + np.log(sizes) for cells in (own, known))
    temperature = _ACROSS_BATCHES if unsplit else 1
    nearest, usual = ((table + temperature * rng.gumbel(size=table.shape)).argmax(axis=1) for table in logits)
    fits = np.zeros(len(own), dtype=bool)
    for kind in np.unique(nearest):
        if len(peers := known[usual == kind]) > 1:
            fits[nearest == kind] = _fitting(own[nearest == kind], peers, unsplit)
    return nearest, fits


def _fitting(cells: Array, peers: Array, unsplit: bool) -> Array:
    """Which cells could be among the peers, along the direction in which the two groups differ."""
    if len(cells) < _FEWEST:
        return squares(cells - peers.mean(axis=0)) <= squares(peers - peers.mean(axis=0)).max()
    # Each cell is measured along a direction that it had no part in.
    centre, other = peers.mean(axis=0), cells.mean(axis=0)
    others_without, centres_without = ((len(own) * own.mean(axis=0) - own) / (len(own) - 1) for own in (cells, peers))
    scores = np.einsum("ij,ij->i", cells - centre, unit(others_without - centre))
    usual = np.einsum("ij,ij->i", peers - centres_without, unit(other - centres_without))
    if unsplit:
        return scores <= _OUTLYING * max(usual.std(), 1)
    # The lower half of the peers' scores holds half of the cells that are like them, and few that are not.
    share = min(2 * np.mean(scores <= np.median(usual)), 1)
    if share < _NOTABLE:
        return np.zeros(len(cells), dtype=bool)
    return (scores <= np.quantile(scores, share)) | (share > _NEARLY_ALL) & (scores <= np.quantile(usual, 0.99))
