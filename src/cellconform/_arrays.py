"""Small array operations that the stages share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize_scalar

Array = NDArray[Any]

_POWER_STEPS = 2
_SPARE_AXES = 10
_SHORT_ROW = 64


def softmax(logits: Array) -> Array:
    """Rows of probabilities, in the precision of `logits`."""
    # The floor keeps float32 clear of subnormal numbers, which slow every product that follows.
    floor = -50 if logits.dtype == np.float32 else -700
    # numpy reduces short rows far faster when they are laid out by column.
    odds = np.array(logits, np.result_type(logits, 1.0), order="F" if logits.shape[1] <= _SHORT_ROW else "C")
    odds -= odds.max(axis=1, keepdims=True)
    np.exp(np.maximum(odds, floor, out=odds), out=odds)
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


def lengths(rows: Array) -> Array:
    """The Euclidean length of each row."""
    return np.sqrt(squares(rows))


def unit(rows: Array) -> Array:
    """Rows of length 1. Zero rows stay zero."""
    return rows / np.maximum(lengths(rows), 1e-12)[:, None]


def one_hot(codes: Array, n_groups: int) -> sparse.csr_array:
    """Cells by groups membership."""
    return sparse.csr_array(
        (np.ones(len(codes), np.float32), codes.astype(np.int32), np.arange(len(codes) + 1, dtype=np.int32)),
        shape=(len(codes), n_groups),
    )


def summed_into(values: Array, places: Array, width: int) -> Array:
    """Dense columns added up at their `places`, in float64. Those placed at `width` or beyond are dropped."""
    return np.asarray(values, np.float64) @ one_hot(np.minimum(places, width), width + 1)[:, :-1]


def group_means(values: Any, membership: Any) -> Array:
    """The mean of `values` in each group of a hard or soft membership, and 0 for an empty group."""
    sums = membership.T @ values
    sums = sums.toarray() if sparse.issparse(sums) else sums
    return sums / np.maximum(membership.sum(axis=0), 1e-6)[:, None]


def column_means(values: Any) -> Array:
    """The mean row of anything that has a product."""
    return (np.full((1, len(values)), 1 / len(values), np.float32) @ values)[0]


def principal_axes(values: Any, n_axes: int, rng: np.random.Generator, weights: Array | None = None) -> Array:
    """Features by axes: the leading principal directions, by randomised subspace iteration."""
    # scikit-learn's is as quick, but importing it takes longer than a small annotation.
    counts = (np.ones(len(values)) if weights is None else weights).astype(np.float32)

    def centred_scores(axes: Array) -> Array:
        scores = values @ axes
        return scores - counts @ scores / counts.sum()

    width = min(n_axes + _SPARE_AXES, values.shape[1])
    axes: Array = rng.standard_normal((values.shape[1], width), dtype=np.float32)
    for _ in range(_POWER_STEPS):
        axes = np.linalg.qr(((centred_scores(axes).T * counts) @ values).T)[0]
    scores = centred_scores(axes)
    return axes @ np.linalg.eigh((scores.T * counts) @ scores)[1][:, ::-1][:, :n_axes]


def fit_inverse_temperature(
    logits: Array, labels: Array, weights: Array | None = None, *, mistakes: int = 1
) -> tuple[float, float]:
    """The factor on `logits` with the least log loss, and that loss."""
    logits = np.maximum(logits - logits.max(axis=1, keepdims=True), -40)
    # Label smoothing, worth `mistakes` errors, keeps the factor finite when every cell is classified rightly.
    smoothing = mistakes / (len(labels) + 2)
    target = (1 - smoothing) * logits[np.arange(len(labels)), labels] + smoothing * np.sort(logits, axis=1)[:, -2]

    def loss(log_factor: float) -> float:
        factor = np.float32(np.exp(log_factor))
        return float(np.average(np.log(np.exp(factor * logits).sum(axis=1)) - factor * target, weights=weights))

    found = minimize_scalar(loss, bounds=(-3, 2), method="bounded", options={"xatol": 0.01})
    return float(np.exp(found.x)), float(found.fun)


def most_probable(probabilities: Array, allowed: Array) -> Array:
    """Each row's most probable column among those allowed, or -1 if none is."""
    return np.where(allowed.any(axis=1), np.where(allowed, probabilities, -1).argmax(axis=1), -1)


def squares(rows: Array) -> Array:
    """The squared length of each row."""
    return np.vecdot(rows, rows)


def even_shares(sizes: Array, budget: int, rng: np.random.Generator) -> Array:
    """Equal shares of a budget, of which what the small ones cannot take goes to the others."""
    shares = np.zeros(len(sizes), np.int64)
    for done, place in enumerate(np.lexsort((rng.random(len(sizes)), sizes))):
        shares[place] = min(sizes[place], budget // (len(sizes) - done))
        budget -= shares[place]
    return shares
