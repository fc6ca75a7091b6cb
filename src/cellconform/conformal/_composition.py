"""Each label's share of a finite set of cells, with limits."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri

from ._types import Codes, Floats, Mask

# For each label, cells fall in three strata by its probability: unlikely, in doubt, likely.
_STRATUM_EDGES = (0.1, 0.7)
# Typical error in the square root of a share on another donor or technology, chosen on real queries.
_SHIFT_ERROR = 0.025
_CELL_ERROR_RATE = 0.1


class Shares(NamedTuple):
    """One value for each label."""

    estimate: Floats
    lower: Floats
    upper: Floats


def sampled_shares(probabilities: Floats, truth: Codes, sampled: Mask, *, n_labels: int, alpha: float) -> Shares:
    """Shares from a random labelled sample, sharpened by stratifying on the probabilities.

    `truth` is negative for unlabelled cells, and may go past the columns of `probabilities`, up to `n_labels`.
    Labelled cells that are not `sampled` count for themselves and say nothing about the others.
    """
    unlabelled = truth < 0
    known = np.bincount(truth[~unlabelled], minlength=n_labels)
    sample_truth = truth[sampled]
    hits, drawn, rest = np.zeros((3, n_labels, len(_STRATUM_EDGES) + 1))
    for label in range(n_labels):
        probability = probabilities[:, label] if label < probabilities.shape[1] else np.zeros(len(truth))
        stratum = np.digitize(probability, _STRATUM_EDGES)
        in_sample = stratum[sampled]
        for counts, cells in (
            (hits, in_sample[sample_truth == label]),
            (drawn, in_sample),
            (rest, stratum[unlabelled]),
        ):
            counts[label] = np.bincount(cells, minlength=counts.shape[1])

    rate = np.divide(hits, drawn, out=np.full_like(hits, 0.5), where=drawn > 0)
    below = rate - _least_rate(hits, drawn, rest, alpha / 2)
    above = 1 - _least_rate(drawn - hits, drawn, rest, alpha / 2) - rate
    centre = known + (rest * rate).sum(axis=1)
    # Strata are independent, so their margins add in squares. Limits round outwards to whole cells.
    lower = np.floor(centre - np.linalg.norm(rest * below, axis=1) + 1e-6)
    upper = np.ceil(centre + np.linalg.norm(rest * above, axis=1) - 1e-6)

    predicted = probabilities.argmax(axis=1)
    estimate = known + _corrected_counts(predicted[unlabelled], predicted[sampled], sample_truth, n_labels)
    return Shares(*(np.array([estimate, np.minimum(lower, estimate), np.maximum(upper, estimate)]) / len(truth)))


def _least_rate(hits: Floats, drawn: Floats, rest: Floats, tail: float) -> Floats:
    """Lower limit for the rate among the `rest` cells that were not drawn.

    The exact hypergeometric limit is a quantile of BetaBinomial(rest, hits, drawn - hits + 1).
    This is the quantile of the Beta law with the same mean and variance.
    """
    mean = np.maximum(hits, 1e-9) / (drawn + 1)
    weight = np.maximum((drawn + 2) * rest / (drawn + 1 + rest) - 1, 1e-3)
    limit = betaincinv(mean * weight, (1 - mean) * weight, tail)
    return np.where(hits > 0, np.minimum(limit, mean), 0)


def _corrected_counts(predicted: Codes, sample_predicted: Codes, sample_truth: Codes, n_labels: int) -> Floats:
    """Share out the cells of each predicted label as the sample's were; a label never sampled keeps its cells."""
    confusion = np.bincount(sample_predicted * n_labels + sample_truth, minlength=n_labels**2).reshape(n_labels, -1)
    confusion += np.diag(confusion.sum(axis=1) == 0)
    return np.bincount(predicted, minlength=n_labels) @ (confusion / confusion.sum(axis=1, keepdims=True))


def estimated_shares(
    probabilities: Floats, pvalues: Floats, predicted: Codes, novel: Mask, unfamiliar: Mask, *, alpha: float
) -> Shares:
    """Shares without labels, for each label and then for the novel cells. The range is a heuristic.

    It runs from the cells that can only be that label to the cells that may be, plus a margin for sets that miss.
    An `unfamiliar` cell may be novel too.
    """
    n_cells, n_labels = probabilities.shape
    estimate = np.bincount(np.where(novel, n_labels, predicted), minlength=n_labels + 1) / n_cells
    sets, mass = pvalues > alpha, probabilities.mean(axis=0)
    suspect = novel | unfamiliar
    sure = sets[(sets.sum(axis=1) == 1) & ~suspect].sum(axis=0) / n_cells
    least = np.minimum(estimate, np.append(np.minimum(sure, mass), 0))
    most = np.maximum(estimate, np.append(np.maximum(sets.mean(axis=0), mass), suspect.mean()))
    # On the square-root scale one margin suits rare and common types. Few cells add their own chance errors.
    margin = ndtri(1 - alpha / 2) * np.sqrt(_SHIFT_ERROR**2 + _CELL_ERROR_RATE / (4 * n_cells))
    return Shares(estimate, np.maximum(np.sqrt(least) - margin, 0) ** 2, np.minimum(np.sqrt(most) + margin, 1) ** 2)
