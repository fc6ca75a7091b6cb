"""The L2-penalised multinomial logit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import minimize

from .._arrays import Array, fit_inverse_temperature, one_hot, softmax
from .._sparse import Rows, combined_rows, squared_lengths
from .._threads import MOST_THREADS, even_slices, in_threads

_MOST_STEPS = 80
_TOLERANCE = 3e-4
_CURVATURE = 0.03  # of the cells' mean squared length
_VALUES_PER_THREAD = 2_500_000  # with fewer, starting a thread costs more than it saves
N_FOLDS = 5
_PENALTIES = 0.16, 0.04, 0.01, 0.0025
_ABSENT = -1e3  # the logit of a label without training cells


@dataclass(frozen=True, eq=False)
class Linear:
    """Logits as a linear function of a cell."""

    weights: Array
    bias: Array

    def __call__(self, cells: Rows) -> Array:
        return cells @ self.weights + self.bias


def fit_logit(cells: Rows, labels: Array, weights: Array, n_labels: int, penalty: float) -> Linear:
    """Minimise the weighted log loss plus ``penalty / 2`` times the squared coefficients.

    `penalty` is relative to the cells' mean squared length, so that it means the same for any number of genes.
    With scikit-learn's solver, a small annotation takes a third longer.
    """
    weights = weights.astype(np.float32)
    n_blocks = min(-(-len(cells) * cells.shape[1] // _VALUES_PER_THREAD), MOST_THREADS)
    blocks = [(cells[rows], rows) for rows in even_slices(len(cells), n_blocks)]
    size = max(float(np.mean(squared_lengths(cells))), 1e-6)
    # Steps are scaled so that the loss curves about this much along the intercept and the differences between types.
    curvature = size * (_CURVATURE + 2 / cells.shape[1])
    damped = _damping(cells, labels, weights, n_labels, curvature)
    intercept_scale, penalty, shape = np.float32(np.sqrt(curvature)), penalty * size, (n_labels, cells.shape[1] + 1)

    def unpack(flat: Array) -> Linear:
        table = flat.reshape(shape).astype(np.float32)
        return Linear(np.ascontiguousarray(damped(table[:, :-1]).T), intercept_scale * table[:, -1])

    def on_block(model: Linear, block: tuple[Rows, slice]) -> tuple[float, Array]:
        own, rows = block
        errors = softmax(model(own))
        truth = np.arange(len(errors)), labels[rows]
        loss = -float(weights[rows] @ np.log(errors[truth]))
        errors[truth] -= 1
        errors *= weights[rows, None]
        return loss, np.column_stack([errors.T @ own, intercept_scale * errors.sum(axis=0)])

    def objective(flat: Array) -> tuple[float, Array]:
        model = unpack(flat)
        loss, slopes = penalty / 2 * float(np.sum(model.weights**2)), np.zeros(shape, np.float32)
        slopes[:, :-1] = penalty * model.weights.T
        for block_loss, block_slopes in in_threads(partial(on_block, model), blocks):
            loss, slopes = loss + block_loss, slopes + block_slopes
        slopes[:, :-1] = damped(slopes[:, :-1])
        return loss, slopes.ravel().astype(np.float64)

    options = {"maxiter": _MOST_STEPS, "ftol": _TOLERANCE, "maxcor": 6}
    model = unpack(minimize(objective, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options=options).x)
    return Linear(model.weights, np.where(np.bincount(labels, weights, n_labels) > 0, model.bias, np.float32(_ABSENT)))


def _damping(cells: Rows, labels: Array, weights: Array, n_labels: int, curvature: float) -> Callable[[Array], Array]:
    """A symmetric map that shortens rows along the types' means, where the loss is steepest."""
    membership = one_hot(labels, n_labels).T * weights
    means = combined_rows(membership, cells) / np.sqrt(membership.sum(axis=1) * weights.sum() + 1e-12)[:, None]
    variances, turn = np.linalg.eigh((means @ means.T).astype(np.float64))
    totals, axes = variances.clip(0) + curvature, (turn.T @ means).astype(np.float32)
    factors = (1 / (totals + np.sqrt(curvature * totals))).astype(np.float32)
    return lambda rows: rows - (rows @ axes.T * factors) @ axes


def best_penalty(cells: Array, labels: Array, weights: Array, n_labels: int, folds: Sequence[Array]) -> float:
    """The penalty with the least cross-validated log loss. Tables of features have no usual one, as genes have."""

    def loss(penalty: float) -> float:
        others = (weights * ~np.isin(np.arange(len(cells)), fold) for fold in folds)
        fits = (fit_logit(cells, labels, kept, n_labels, penalty) for kept in others)
        logits, held = (
            np.vstack([fit(cells[fold]) for fit, fold in zip(fits, folds, strict=True)]),
            np.concatenate(folds),
        )
        return fit_inverse_temperature(logits, labels[held], weights[held])[1]

    return min(_PENALTIES, key=loss) if folds else _PENALTIES[0]


def stratified_folds(labels: Array, rng: np.random.Generator, enough: int) -> list[Array]:
    """Fifths of the cells to hold out in turn: as few as make up `enough` cells."""
    order = np.lexsort((rng.random(len(labels)), labels))
    order = order[np.bincount(labels)[labels[order]] > 1]  # a type's only cell could not be predicted
    n_used = min(N_FOLDS, -(-enough * N_FOLDS // max(len(order), 1)))
    return [np.sort(order[fold::N_FOLDS]) for fold in range(min(n_used, len(order)))]
