"""The terms whose names fit a label best, and the features of each fit."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._lexicon import KINDS, Hits, Lexicon
from ._tokens import Chunk

_LOOKED_AT, _KEPT, _KEPT_UNDER_ONE = 48, 16, 3
_MOST_REMEMBERED = 500
# Rough worth of each of KINDS, of an omitted word and of a term's subtypes: enough to draw up the shortlist.
_WORTH = np.array([0, 0.2, 0.5, 0.5, 0.7, 0.8, 0.8, 0.9, 0.9, 0.9, 1, 1], np.float32)
_N_WORDS = {"two initials": 2, "three initials": 3, "initials": 4}
_IS_SPELLED_OUT = np.isin(KINDS, ["word", "stem", "letter"])
_OMISSION, _FAME, _TIE = 0.15, 0.05, 0.05
_TELLING = 0.25  # the surprise of a word that stands in half of the names that fit the label


class Shortlist(NamedTuple):
    """A label's candidates, as positions among the lexicon's terms."""

    terms: NDArray[np.intp]
    features: dict[str, NDArray[Any]]
    omitted: tuple[NDArray[np.intp], NDArray[np.intp]]  # the candidate and the word, for each word the label lacks
    renamed: tuple[NDArray[np.intp], NDArray[np.intp]]  # the same for the primary name, where a synonym fits
    unexplained: list[list[str]]  # the pieces of the label that each candidate has no word for
    unsaid: list[set[str]]  # each candidate's markers, states and other words that the label gives no ground for


class _Aligned(NamedTuple):
    chunk: Chunk
    hits: list[list[Hits]]  # of each piece of each reading
    worth: NDArray[np.float32]  # readings by forms


@lru_cache(_MOST_REMEMBERED)  # a fit reads its labels twice: to merge them, and to arrange them
def shortlist(label: tuple[Chunk, ...], index: Lexicon) -> Shortlist:
    """Find the candidates for a label."""
    fit, is_used = np.zeros(len(index.term_of), np.float32), np.zeros(len(index.text), bool)
    is_spelled = is_used.copy()
    aligned = [_align(chunk, index) for chunk in label]
    for _, hits, worth in aligned:
        best = worth.max(axis=0)
        fit += best
        for reading, its_worth in zip(hits, worth, strict=True):
            for hit in reading:
                forms = index.form_of[hit.places]
                is_best = its_worth[forms] == best[forms]
                is_used[hit.places[is_best]] = True
                is_spelled[hit.places[is_best & _IS_SPELLED_OUT[hit.kinds[forms]]]] = True
    forms, is_below = _best_forms(fit, is_used, is_spelled, index)
    terms, fit, n = index.term_of[forms], fit[forms], len(forms)
    read, implied, unexplained = _label_features(aligned, forms, index)

    lengths = np.diff(index.starts)[forms]
    owner = np.repeat(np.arange(n), lengths)
    places = np.arange(lengths.sum()) + np.repeat(index.starts[forms] - lengths.cumsum() + lengths, lengths)
    used = is_used[places]
    omitted = index.counts[places] & ~used
    surprise = omitted * (1 - implied[index.text[places]]) ** 2
    n_omitted, lacks_head = np.bincount(owner, omitted, n), np.bincount(owner, omitted & index.is_head[places], n)
    fits_as_well = fit >= fit[:, None] - _TIE
    is_whole = (n_omitted == 0) & (index.popularity["one species"][terms] == 0)
    words_read, columns = np.unique(index.text[places[used]], return_inverse=True)
    has_word = np.zeros((n, len(words_read)), bool)
    has_word[owner[used], columns] = True
    # "Mono" is no reason to prefer "mononuclear leukocyte" to "monocyte".
    reads_alike = ~(~has_word[:, None] & has_word).any(axis=2) | (
        read["first letters"] + read["three first letters"] == 0
    )
    says_more = (n_omitted[:, None] >= n_omitted) & (n_omitted[:, None] > 0)
    is_synonym = index.is_synonym[forms]
    is_defining = (surprise > 0.05) & (index.is_defining | index.is_state)[places]
    # A word that the label lacks may go without saying, but not if the label says something else in its place.
    says_other = np.array([any(map(str.isalpha, left)) for left in unexplained], bool)  # a gene is no such word
    is_unsaid = is_defining | ((surprise > _TELLING) & says_other[owner])
    unsaid: list[set[str]] = [set() for _ in forms]
    for candidate, word in zip(owner[is_unsaid].tolist(), index.text[places[is_unsaid]].tolist(), strict=True):
        unsaid[candidate].add(index.words[word])
    renamed = [
        (candidate, word)
        for candidate in np.flatnonzero(is_synonym).tolist()
        for word in index.name_words(terms[candidate]).tolist()
        if word not in words_read
    ]
    # In "PC precursor", the consonants of "precursor" do not explain "PC".
    n_read = sum(read[kind] * _N_WORDS.get(kind, 1) for kind in KINDS[1:])
    features = {
        "a term": np.ones(n),
        **read,
        "whole name": n_omitted == 0,
        "whole name spelled out": is_whole & (np.bincount(owner, used & ~is_spelled[places], n) == 0),
        "initials of a whole name": is_whole & (read["three initials"] + read["initials"] > 0),
        "label and primary name whole": is_whole & ~is_synonym & read["whole label"],
        "telling words omitted": np.log1p(np.bincount(owner, surprise, n)),
        "only genes left": ~read["whole label"] & ~says_other,
        "head omitted": lacks_head,
        "another word for the head": (lacks_head > 0) & says_other,
        "defining words omitted": np.bincount(owner, is_defining, n),
        "a word read twice": (n_read > np.bincount(owner, used, n)) & (read["consonants"] + read["two initials"] > 0),
        "synonym": is_synonym,
        "shortened synonym": is_synonym & (read["word"] + read["stem"] + read["letter"] == 0),
        "needlessly narrow": (is_below & fits_as_well & reads_alike & says_more).any(axis=1),
        "another fits better": np.minimum(fit.max(initial=0) - fit, 1),
        "a whole name fits as well": (fits_as_well & is_whole & ~is_below).any(axis=1) & (n_omitted > 0),
        **{name: sign[terms] for name, sign in index.popularity.items()},
    }
    candidates, lacking = np.array(renamed, np.intp).reshape(-1, 2).T
    return Shortlist(
        terms, features, (owner[omitted], index.text[places[omitted]]), (candidates, lacking), unexplained, unsaid
    )


def _align(chunk: Chunk, index: Lexicon) -> _Aligned:
    hits = [
        [
            index.hits(piece, chunk.is_denied, chunk.is_marker, chunk.is_compound and len(pieces) == 1)
            for piece in pieces
        ]
        for pieces in chunk.readings
    ]
    worth = np.zeros((len(hits), len(index.term_of)), np.float32)
    for row, pieces in enumerate(chunk.readings):
        for piece, hit in zip(pieces, hits[row], strict=True):
            worth[row] += _WORTH.take(hit.kinds) * (len(piece) / len("".join(pieces)))
    return _Aligned(chunk, hits, worth)


def _best_forms(
    fit: NDArray[np.float32], is_used: NDArray[np.bool_], is_spelled: NDArray[np.bool_], index: Lexicon
) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """The best form of each of the best terms, and whether each of those terms lies below each other one."""
    is_omitted = index.counts & ~is_used
    # A state names nothing. Nor does a shortened adjective, or half of a compound, as "alpha" is of "alpha-beta".
    is_torn = (index.is_tied & np.roll(is_omitted, -1)) | np.roll(index.is_tied & is_omitted, 1)
    is_named = np.zeros(len(fit), bool)
    is_named[index.form_of[(is_spelled | (is_used & index.is_head)) & ~is_torn & ~index.is_state]] = True
    forms = np.flatnonzero(is_named & (fit > _WORTH[1]))
    n_omitted = np.add.reduceat(is_omitted, index.starts[:-1], dtype=np.int16)[forms]
    rough = fit[forms] - _OMISSION * n_omitted**0.8 + _FAME * index.popularity["subtypes"][index.term_of[forms]]
    forms = forms[np.argsort(-rough, kind="stable")]
    forms = forms[np.sort(np.unique(index.term_of[forms], return_index=True)[1])[:_LOOKED_AT]]
    place = {index.terms[term]: row for row, term in enumerate(index.term_of[forms].tolist())}
    is_below = np.zeros((len(forms), len(forms)), bool)
    for term, row in place.items():
        is_below[row, [place[up] for up in index.vocabulary.above(term).intersection(place) if up != term]] = True
    # The many subtypes of one candidate must not crowd out its rivals.
    adds_nothing = is_below & (fit[forms] >= fit[forms, None] - _TIE)
    kept = np.flatnonzero(~(adds_nothing & (adds_nothing.cumsum(axis=0) > _KEPT_UNDER_ONE)).any(axis=1))[:_KEPT]
    return forms[kept], is_below[np.ix_(kept, kept)]


def _label_features(
    aligned: Sequence[_Aligned], forms: NDArray[np.intp], index: Lexicon
) -> tuple[dict[str, NDArray[Any]], NDArray[np.float32], list[list[str]]]:
    """How each form reads the label, how far each word goes without saying, and the pieces that are left."""
    kinds, implied = np.zeros((len(forms), len(KINDS))), np.zeros(len(index.words), np.float32)
    left, half_read = np.zeros((2, len(forms)))
    unexplained: list[list[str]] = [[] for _ in forms]
    for chunk, hits, worth in aligned:
        chosen = worth[:, forms].argmax(axis=0)
        for row in set(chosen.tolist()):
            own, were_read = np.flatnonzero(chosen == row), []
            for piece, hit in zip(chunk.readings[row], hits[row], strict=True):
                kind = hit.kinds[forms[own]]
                kinds[own, kind] += 1
                np.maximum(implied, hit.company, out=implied)
                if not piece.isdigit() and not chunk.is_marker:
                    were_read.append(kind > 0)
                    for candidate in own[kind == 0].tolist():
                        unexplained[candidate].append(piece)
            if were_read:
                n_read = sum(were_read)
                left[own] += n_read == 0
                half_read[own] += (n_read > 0) & (n_read < len(were_read))
    features = {
        **dict(zip(KINDS[1:], kinds.T[1:], strict=True)),
        "chunks left": left,
        "whole label": (left == 0) & (half_read == 0),
    }
    return features, implied, unexplained
