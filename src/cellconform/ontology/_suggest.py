"""How likely it is that a label means each term: a log-linear model of its spelling and of the other labels."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._lexicon import Lexicon, lexicon
from ._shortlist import Shortlist, shortlist
from ._tokens import Chunk, chunks, without_shared_prefix
from ._vocabulary import Vocabulary
from ._weights import WEIGHTS

_ROUNDS = 3

Floats = NDArray[np.float64]


class Candidates(NamedTuple):
    """The terms that a label may mean. What their probabilities leave of 1 is the chance that it means none."""

    terms: list[str]
    features: dict[str, Floats]
    probabilities: Floats
    unexplained: list[list[str]]  # the pieces of the label that each term has no word for
    unsaid: list[set[str]]  # the words of each term that the label gives no ground for


def weigh(
    labels: Sequence[str], vocabulary: Vocabulary, settled: Sequence[str] = (), weights: Mapping[str, float] = WEIGHTS
) -> list[Candidates]:
    """Weigh the terms for each label. `settled` are the terms of the reference's other labels.

    The labels inform each other: "alpha" beside "acinar" is pancreatic.
    """
    if not labels or not vocabulary.names:
        return [Candidates([], {}, np.empty(0), [], []) for _ in labels]
    index = lexicon(vocabulary)
    cut = [chunks(label, index.number) for label in without_shared_prefix(labels)]
    # "Mono 1" and "Mono 2" are one witness, which must not vouch for itself.
    witnesses: dict[tuple[str, ...], int] = {}
    witness_of = [witnesses.setdefault(_letters(pieces), len(witnesses)) for pieces in cut]
    shortlists = [shortlist(pieces, index) for pieces in cut]
    context = _Context(index, shortlists, witness_of, settled)
    features = [short.features for short in shortlists]
    for _ in range(_ROUNDS):
        heard = context.features([_probabilities(own, weights) for own in features])
        features = [own | more for own, more in zip(features, heard, strict=True)]
    return [
        Candidates(
            [index.terms[term] for term in short.terms],
            own,
            _probabilities(own, weights),
            short.unexplained,
            short.unsaid,
        )
        for short, own in zip(shortlists, features, strict=True)
    ]


def _probabilities(features: Mapping[str, Floats], weights: Mapping[str, float]) -> Floats:
    odds = np.exp(np.array([weights[name] for name in features]) @ np.array(list(features.values()), float))
    return odds / (1 + odds.sum())


def _letters(pieces: Sequence[Chunk]) -> tuple[str, ...]:
    stripped = ("".join(chunk.readings[0]).rstrip("0123456789") for chunk in pieces if not chunk.is_marker)
    return tuple(filter(None, stripped))


class _Context:
    """What the other labels say of a candidate: whether they share its words, its topic and its lineage."""

    def __init__(
        self, index: Lexicon, shortlists: Sequence[Shortlist], witness_of: Sequence[int], settled: Sequence[str]
    ) -> None:
        self._index, self._shortlists, self._witness_of = index, shortlists, witness_of
        self._number = {term: number for number, term in enumerate(index.terms)}
        self._lineages: dict[int, NDArray[np.intp]] = {}
        sizes = np.array([index.vocabulary.descendant_counts[term] for term in index.terms])
        self._narrowness = (1 - np.log1p(sizes) / np.log1p(len(sizes))) * (1 - index.popularity["property"])
        self._traits = [self._traits_of(short.terms.tolist()) for short in shortlists]
        self._n_traits = len(index.words) + len(index.terms)
        known = [self._number[term] for term in dict.fromkeys(settled)]
        self._settled = np.bincount(self._traits_of(known)[1], minlength=self._n_traits)

    def _traits_of(self, terms: Sequence[int]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Pairs of a candidate and a trait. Traits are the words, followed by the terms that it lies under."""
        index = self._index
        for term in terms:
            if term not in self._lineages:
                above = [len(index.words) + self._number[up] for up in index.vocabulary.above(index.terms[term])]
                self._lineages[term] = np.append(index.topic(term), sorted(above))
        traits = [self._lineages[term] for term in terms]
        owners = np.repeat(np.arange(len(terms)), [len(own) for own in traits])
        return owners, np.concatenate([np.empty(0, np.intp), *traits])

    def features(self, probabilities: Sequence[Floats]) -> list[dict[str, Floats]]:
        """Each label's features, given what the others are now thought to mean."""
        said = np.zeros((max(self._witness_of) + 1, self._n_traits), np.float32)
        for witness, (owners, traits), chances in zip(self._witness_of, self._traits, probabilities, strict=True):
            said[witness] = np.maximum(said[witness], np.bincount(traits, chances[owners], self._n_traits))
        total, n_words = said.sum(axis=0) + self._settled, len(self._index.words)
        weight = np.append(self._index.rarity**2, self._narrowness)
        found = []
        for witness, (owners, traits), short in zip(self._witness_of, self._traits, self._shortlists, strict=True):
            n = len(short.terms)
            support = -np.expm1(said[witness, traits] - total[traits])
            pairs = 2 * owners + (traits >= n_words)
            shares = np.bincount(pairs, support * weight[traits], 2 * n) / (
                np.bincount(pairs, weight[traits], 2 * n) + 0.1
            )
            nearest = np.zeros(2 * n)
            np.maximum.at(nearest, pairs, support * weight[traits])
            unheard, unheard_in_name = (
                np.log1p(np.bincount(owner, np.exp((said[witness, word] - total[word]) / 2), n))
                for owner, word in (short.omitted, short.renamed)
            )
            found.append(
                {
                    "shared topic": shares[::2],
                    "nearest kin": nearest[1::2],
                    "omitted words that no other label has": unheard,
                    "words of the primary name that no label has": unheard_in_name,
                }
            )
        return found
