"""The set methods. Each is a score: the higher, the later a label enters a cell's set.

Scores made of probability mass are held as the textbook score minus 1, that is, as minus the mass left out.
Near 1 a float cannot tell 1 - 1e-20 from 1 - 1e-30, and such ties would put every label in every set.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_array

from .._random import stream
from ._curve import Curves, look_up
from ._growth import Growth, distinct_nodes
from ._options import SetOptions
from ._types import Codes, Evidence, Floats, Mask

if TYPE_CHECKING:
    from ..ontology import Hierarchy

_LARGEST = np.finfo(np.float64).max


@dataclass(frozen=True)
class Score:
    """A set method.

    Attributes
    ----------
    function
        From a chunk of evidence to cells by labels scores.
    is_mass
        Whether the scores are minus a probability mass, and so end at 0.
    reshape
        Raises p-values that came from each label's own curve until the sets have the method's shape again.
        It takes the p-values, the scores and the top labels.
    shortcut
        A faster `function` that also takes a ceiling, and returns any value above it for the scores above it.
    in_order
        Whether chunks must be scored one after another in this process, as with random draws or a user's function.
    """

    function: Callable[[Evidence], Floats]
    is_mass: bool = True
    reshape: Callable[[Floats, Floats, Codes], Floats] | None = None
    shortcut: Callable[[Evidence, float], Floats] | None = None
    in_order: bool = False

    def __call__(self, evidence: Evidence, curves: Curves = ()) -> Floats:
        """The scores. Given the `curves` that they are meant for, they are only as exact as those need."""
        if self.shortcut is not None and len(curves) == 1:
            scores = self.shortcut(evidence, curves[0].last_fall)
        else:
            scores = self.function(evidence)
        if not self.is_mass:
            # Infinity is kept for a true label that no set can hold.
            scores = np.minimum(scores, _LARGEST)
        if evidence.blank is not None:
            scores[evidence.blank] = -np.inf
        return scores

    def pvalues(self, curves: Curves, scores: Floats, top: Codes, *, keep_top: bool) -> Floats:
        """The p-values of `scores`, given each cell's most probable label."""
        pvalues = look_up(curves, scores)
        if len(curves) > 1 and self.reshape is not None:
            pvalues = self.reshape(pvalues, scores, top)
        if keep_top:
            pvalues[np.arange(len(top)), top] = 1
        return pvalues


def flat_score(evidence: Evidence) -> Score:
    """The score that ignores the hierarchy, for evidence of this kind."""
    if evidence.strangeness is None:
        return Score(lambda chunk: -chunk.probabilities)
    return Score(lambda chunk: np.asarray(chunk.strangeness), is_mass=False)


def choose_score(options: SetOptions, hierarchy: Hierarchy, evidence: Evidence) -> Score:
    """The score of `options.method`."""
    match options.method:
        case "flat":
            return flat_score(evidence)
        case "aps":
            return Score(partial(_aps, stream(options.seed, "aps")), in_order=True)
        case "ontology":
            return _ontology(hierarchy, options)
        case "climb":
            return Score(_Climb(hierarchy.members), reshape=_along_sequence)
        case "rank":
            return Score(partial(_rank, _Grower(hierarchy.members, 1)), reshape=_along_sequence)
        case "step":
            return Score(partial(_step, hierarchy.upward_steps()), is_mass=False, reshape=_along_sequence)
    return Score(partial(_custom, options.method, hierarchy), is_mass=False, reshape=_along_sequence, in_order=True)


def _top(chunk: Evidence) -> Codes:
    return chunk.probabilities.argmax(axis=1)


def _top_first(scores: Floats, chunk: Evidence) -> Floats:
    scores[np.arange(len(chunk)), _top(chunk)] = -np.inf
    return scores


class _Grower:
    """`Growth.entry_priority` for any number of threads. A `Growth` learns as it goes, so each borrows its own."""

    def __init__(self, members: Mask, max_terms: int) -> None:
        self._rule, self._idle = (members, max_terms), list[Growth]()

    def __reduce__(self) -> tuple[type, tuple[Mask, int]]:
        return _Grower, self._rule  # a worker learns anew, as what is known here may be changing

    def __call__(self, *arguments: Any, **options: Any) -> Floats:
        try:
            growth = self._idle.pop()
        except IndexError:
            growth = Growth(*self._rule)
        priorities = growth.entry_priority(*arguments, **options)
        self._idle.append(growth)
        return priorities


def _by_probability(chunk: Evidence) -> Floats:
    return _top_first(-chunk.probabilities, chunk)


def _ontology(hierarchy: Hierarchy, options: SetOptions) -> Score:
    most_terms = options.term_limit(hierarchy)
    if most_terms is None:
        return Score(_by_probability)
    entry_priority = _Grower(hierarchy.members, most_terms)

    def scores(chunk: Evidence, ceiling: float = 0) -> Floats:
        return -entry_priority(chunk.probabilities, _top(chunk), -ceiling, shared=True)

    if options.coverage != "classwise":
        return Score(scores, reshape=_along_sequence, shortcut=scores)
    # Following the probabilities as far as a hard type's threshold would pull in every label on the way.
    # Growing in the order of the types' own p-values adds only what the shape demands.
    return Score(_by_probability, reshape=lambda pvalues, _, top: np.minimum(entry_priority(pvalues, top), 1))


class _Climb:
    """Corbetta's graph sets: a label scores the mass of the top label's ancestor just before the first to hold it."""

    def __init__(self, members: Mask) -> None:
        nodes = distinct_nodes(members)
        self._ancestors = [nodes[holds] for holds in nodes.T]
        # A sparse product adds labels in one fixed order, so equal cells get equal masses wherever they stand.
        self._outside = [csr_array(~ancestors, dtype=np.float64) for ancestors in self._ancestors]

    def __call__(self, chunk: Evidence) -> Floats:
        top, scores = _top(chunk), np.empty_like(chunk.probabilities)
        for label in np.unique(top):
            rows = np.flatnonzero(top == label)
            mass = -(self._outside[label] @ chunk.probabilities[rows].T)
            order = mass.argsort(axis=0, kind="stable")
            entry = np.full_like(mass, -np.inf)
            np.put_along_axis(entry, order[1:], np.take_along_axis(mass, order[:-1], axis=0), axis=0)
            found = np.zeros((scores.shape[1], len(rows)))
            for members, score in zip(self._ancestors[label], entry, strict=True):
                found[members] = np.minimum(found[members], score)
            scores[rows] = found.T
        return scores


def _running(operation: np.ufunc, values: Floats, keys: Floats) -> Floats:
    """For each entry, `operation` over the values in its row whose key is no larger than its own."""
    order = keys.argsort(axis=1, kind="stable")
    running = operation.accumulate(np.take_along_axis(values, order, axis=1), axis=1)
    ranked = np.take_along_axis(keys, order, axis=1)
    # Tied keys all take the result of the last of them, which is the least of the results that end a run.
    running[:, :-1][ranked[:, :-1] == ranked[:, 1:]] = np.inf
    result = np.empty_like(values)
    np.put_along_axis(result, order, np.minimum.accumulate(running[:, ::-1], axis=1)[:, ::-1], axis=1)
    return result


def _along_sequence(pvalues: Floats, scores: Floats, _: Codes) -> Floats:
    """A label is kept whenever one that enters no earlier is."""
    return _running(np.maximum, pvalues, -scores)


def _mass_up_to(chunk: Evidence) -> Floats:
    """For each label, the mass of all labels that are no more probable."""
    return _running(np.add, chunk.probabilities, chunk.probabilities)


def _aps(rng: np.random.Generator, chunk: Evidence) -> Floats:
    return _top_first(rng.random((len(chunk), 1)) * chunk.probabilities - _mass_up_to(chunk), chunk)


def _rank(entry_priority: _Grower, chunk: Evidence) -> Floats:
    return -entry_priority(_mass_up_to(chunk), _top(chunk))


def _step(upward_steps: Codes, chunk: Evidence) -> Floats:
    return _top_first(upward_steps[_top(chunk)].astype(np.float64), chunk)


def _custom(function: Any, hierarchy: Hierarchy, chunk: Evidence) -> Floats:
    scores = np.asarray(function(chunk.probabilities.copy(), hierarchy), dtype=np.float64)
    if scores.shape != chunk.probabilities.shape or np.isnan(scores).any():
        raise ValueError(
            f"method must return a score for each cell and label, in shape {chunk.probabilities.shape} and "
            f"without NaN. It returned shape {scores.shape} with {np.isnan(scores).sum():,} NaN."
        )
    return scores
