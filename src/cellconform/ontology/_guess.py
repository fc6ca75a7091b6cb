"""Which terms are safe to apply to labels that name none for certain."""

import re
from collections import defaultdict
from collections.abc import Sequence, Set
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._properties import is_property, is_vague
from ._suggest import Candidates, weigh
from ._tokens import words
from ._vocabulary import Vocabulary

# Probabilities: enough to apply a term, to apply it if expression agrees, to count as a meaning, and to suggest it.
_SURE, _PROBABLE, _LIKELY, _POSSIBLE = 0.8, 0.5, 0.15, 0.002
_NEARLY_ALL = 0.9
_MOST_STEPS = 2  # above a likely meaning; a term higher than that says too little
_FIRM_READINGS = ("word", "stem", "first letters", "three first letters", "initials of a whole name")
# A term without such a word is another type than the label: a monocyte's precursor is no monocyte.
_OTHER_TYPE = re.compile(r"pre|pro|prog|progenitor|precursor|stem|lineage|like|non|doublet|cancer|tumou?r|malignant")
_SURFACE_MARKER = re.compile(r"cd\d+")
_EITHER = re.compile(r"(?<![\d+])/(?!\d)| \+ | & | and | or ")
_PERHAPS_EITHER = re.compile(_EITHER.pattern + r"|(?<=[a-z])-(?=[A-Z])")
_BRACKETS = re.compile(r"\([^()]*\)")
_MOST_PARTS = 4
_LONGEST_ABBREVIATION = 4


class Guess(NamedTuple):
    """A label's safe term and its probable one, either of which may be "", and all it may mean, best first."""

    safe: str
    probable: str
    suggestions: list[str]


def guess(labels: Sequence[str], vocabulary: Vocabulary, settled: Sequence[str]) -> list[Guess]:
    """Guess each label's term. `settled` are the terms of the reference's other labels."""
    parts = [_alternatives(label) for label in labels]
    texts = list(dict.fromkeys([*labels, *(part for own in parts for part in own)]))
    alone = {
        text: _guess_one(text, candidates, vocabulary)
        for text, candidates in zip(texts, weigh(texts, vocabulary, settled), strict=True)
    }
    guesses = []
    for label, own in zip(labels, parts, strict=True):
        found = alone[label]
        if own:  # "T/NK" is neither a T cell nor an NK T cell
            meant = [alone[text].safe or alone[text].probable for text in (label, *own)]
            # An alternative that cannot be read may be any type. A hyphen may also just join two words.
            is_read = found.safe and (all(meant) or not _EITHER.search(_BRACKETS.sub("", label)))
            shared = frozenset.intersection(*map(vocabulary.above, filter(None, meant))) if is_read else frozenset()
            found = Guess(_lowest(shared, vocabulary), "", found.suggestions)
        guesses.append(found)
    return _with_namesakes(labels, guesses, vocabulary)


def _with_namesakes(labels: Sequence[str], guesses: Sequence[Guess], vocabulary: Vocabulary) -> list[Guess]:
    """Let a label that cannot be read probably be what all that start alike are: "Sst Hspe" as "Sst Myh8" is."""
    spelled = [words(label) or [""] for label in labels]
    families = defaultdict(list)
    for own, found in zip(spelled, guesses, strict=True):
        if found.safe:
            families[own[0]].append(vocabulary.above(found.safe))
    shared = {first: _lowest(frozenset.intersection(*of), vocabulary) for first, of in families.items() if len(of) > 1}
    revised = []
    for label, own, found in zip(labels, spelled, guesses, strict=True):
        term = shared.get(own[0], "")
        says_more = term and (not found.probable or found.probable in vocabulary.above(term))
        is_plain = not _alternatives(label) and not any(map(_OTHER_TYPE.fullmatch, own))
        revised.append(found._replace(probable=term) if says_more and is_plain else found)
    return revised


def _alternatives(label: str) -> list[str]:
    parts = _PERHAPS_EITHER.split(_BRACKETS.sub("", label), _MOST_PARTS - 1)
    return parts if len(parts) > 1 else []


def _guess_one(label: str, candidates: Candidates, vocabulary: Vocabulary) -> Guess:
    """Take the lowest term that holds nearly all of the label's meanings, or else enough of them."""
    chances = candidates.probabilities
    ranked = [candidates.terms[place] for place in np.argsort(-chances, kind="stable") if chances[place] >= _POSSIBLE]
    if not ranked or not vocabulary.is_ontology:
        return Guess("", "", ranked)
    # Where a label has another word in place of a name's noun, their shared adjective needs expression to agree.
    has_head = np.logical_not(candidates.features["another word for the head"])
    held, held_loosely = (_held(label, candidates, vocabulary, counted) for counted in (has_head, True))
    near = set(ranked[: np.count_nonzero(chances >= _LIKELY)])
    for _ in range(_MOST_STEPS):
        near |= {parent for below in near for parent in vocabulary.parents[below]}
    beyond_doubt, sure, probable = (
        _lowest({term for term in near if chance_of[term] >= least}, vocabulary)
        for chance_of, least in (
            (held, max(_SURE, _NEARLY_ALL * chances.sum())),
            (held, _SURE),
            (held_loosely, _PROBABLE),
        )
    )
    # An abbreviation in front that cannot be read may be what names the type. One behind names a subtype,
    # and one with a number a region or a cluster.
    unread = candidates.unexplained[chances.argmax()][:1]
    if any(len(piece) <= _LONGEST_ABBREVIATION and re.match(rf"(?i){piece}(?!\d)", label) for piece in unread):
        return Guess("", beyond_doubt or sure or probable, ranked)
    return Guess(beyond_doubt or sure, probable, ranked)


def _held(
    label: str, candidates: Candidates, vocabulary: Vocabulary, counted: NDArray[np.bool_] | bool
) -> dict[str, float]:
    """The probability that each term is true of the label, by the candidates that are `counted`."""
    features = candidates.features
    # A few letters that fit a name, beside others that do not, may be chance.
    is_firm = np.any([features[reading] for reading in ("whole label", *_FIRM_READINGS)], axis=0)
    is_firm &= counted & np.logical_not(features["a word read twice"])
    held: dict[str, float] = defaultdict(float)
    for place, chance in enumerate((is_firm * _pooled(candidates, vocabulary)).tolist()):
        if chance < _POSSIBLE or any(map(_OTHER_TYPE.fullmatch, candidates.unexplained[place])):
            continue
        for above in vocabulary.above(candidates.terms[place]):
            # An unlikely subtype of the answer only speaks for the answer. A likely one must not claim too much.
            if chance < _LIKELY or not _claims_more(vocabulary.names[above], label, candidates.unsaid[place]):
                held[above] += chance
    return held


def _claims_more(name: str, label: str, unsaid: set[str]) -> bool:
    """Whether a name has a marker or a state that the label gives no ground for."""
    markers = set(_SURFACE_MARKER.findall(name.lower())) - set(_SURFACE_MARKER.findall(label.lower()))
    return bool(markers) or (bool(unsaid) and not unsaid.isdisjoint(words(name)))


def _pooled(candidates: Candidates, vocabulary: Vocabulary) -> NDArray[np.float64]:
    """The probabilities, once a likely term that explains more of the label has taken those of the terms above it.

    "CD4-positive T cell" and "naive T cell" are no rivals for "CD4 Naive T": they are two halves of one answer.
    """
    chances, n_left = candidates.probabilities.copy(), [len(left) for left in candidates.unexplained]
    for fuller in np.argsort(-chances, kind="stable")[: np.count_nonzero(chances >= _LIKELY)]:
        above = vocabulary.above(candidates.terms[fuller])
        for partial, term in enumerate(candidates.terms):
            if term in above and n_left[partial] > n_left[fuller]:
                chances[fuller], chances[partial] = chances[fuller] + chances[partial], 0
    return chances


def _lowest(terms: Set[str], vocabulary: Vocabulary) -> str:
    telling = [term for term in terms if not is_property(vocabulary.names[term])]
    lowest = min(telling, key=lambda term: (vocabulary.descendant_counts[term], term), default="")
    return "" if lowest and is_vague(vocabulary.names[lowest]) else lowest
