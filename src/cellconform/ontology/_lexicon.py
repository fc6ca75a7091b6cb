"""The names and synonyms of all terms, laid out so that a piece of a label meets them all at once."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain, filterfalse
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ._properties import is_property, is_unhelpful, is_vague
from ._tokens import DENIALS, OPTIONAL, STATES, running_text, words
from ._vocabulary import Vocabulary
from ._words import singular

# The ways in which a piece may stand for words, from the least to the most telling.
KINDS = (
    "nothing",
    "number",
    "two first letters",
    "consonants",
    "two initials",
    "three first letters",
    "letter",
    "three initials",
    "first letters",
    "stem",
    "initials",
    "word",
)
_KIND = {name: number for number, name in enumerate(KINDS)}
_ENDING = re.compile(r"(ial|al|ium|ia|ic|ar|ous|e|ing|ed|a|um|ory|ion)$")
_DEFINING = re.compile(r"[tb]|[a-z]{2,}\d+|innate|precursor|progenitor|stem")  # whoever means these writes them
_SPECIES = re.compile(r"sensu|Mmus|Primate|Hsap|mouse|human")
_MOST_REMEMBERED = 2_000


class Hits(NamedTuple):
    """The best way in which a piece fits each form, and the places in the text where it does so."""

    kinds: NDArray[np.int8]
    places: NDArray[np.intp]
    company: NDArray[np.float32]  # how often each word stands in those forms, and so goes without saying


class Lexicon:
    """Every name and synonym (a form) is a run of words in one long array, the text."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary, self.terms = vocabulary, list(vocabulary.names)
        spellings = [
            [name, *filterfalse(is_unhelpful, vocabulary.synonyms.get(term, ()))]
            for term, name in vocabulary.names.items()
        ]
        self.term_of = np.repeat(np.arange(len(spellings)), [len(own) for own in spellings])
        self.is_synonym = np.diff(self.term_of, prepend=-1) == 0
        self.words, self.text, self.form_of, self.is_tied = _lay_out(chain.from_iterable(spellings))
        self.number = {word: number for number, word in enumerate(self.words)}
        self.starts = np.flatnonzero(np.diff(self.form_of, prepend=-1, append=len(self.term_of)))
        self.counts = np.array([word not in OPTIONAL for word in self.words])[self.text]
        self.is_state = np.array([word in STATES for word in self.words])[self.text]
        self.is_defining = np.array([bool(_DEFINING.fullmatch(word)) for word in self.words])[self.text]
        self.is_head = self._heads()
        self.rarity = np.log((len(self.text) + 1) / np.bincount(self.text)) / np.log(len(self.text) + 1)
        heads = np.flatnonzero(self.is_head & ~self.is_synonym[self.form_of])
        of_head = np.bincount(self.text[heads])[self.text[heads]]
        namesakes = np.bincount(self.term_of[self.form_of[heads]], of_head, len(self.terms))
        self.popularity = _popularity(vocabulary) | {"terms with the same head": np.log1p(namesakes)}
        # A short word that only synonyms have is an abbreviation itself, and nobody shortens it further.
        in_names = np.bincount(self.text, ~self.is_synonym[self.form_of]) > 0
        self._is_shortened = in_names | np.array([len(word) > 6 for word in self.words])
        initials = [
            w[0] if w.isalpha() and is_so else "-" for w, is_so in zip(self.words, self._is_shortened, strict=True)
        ]
        self._initials = np.array(initials, "S1")[self.text].tobytes().decode()
        self._is_denied = np.roll(np.array([word in DENIALS for word in self.words])[self.text], -1)
        self.hits = lru_cache(_MOST_REMEMBERED)(self._hits)
        self.topic = lru_cache(_MOST_REMEMBERED)(self._topic)

    def _heads(self) -> NDArray[np.bool_]:
        """Mark the word that says what a form is: "muscle" in "smooth muscle cell of the aorta"."""
        is_end = np.isin(self.text, [self.number.get(word, -1) for word in ("cell", "of")])
        ends_before: NDArray[np.intp] = np.cumsum(is_end) - is_end
        is_early = self.counts & (ends_before == ends_before[self.starts[self.form_of]])
        last = np.maximum.reduceat(np.where(is_early, np.arange(len(self.text)), -1), self.starts[:-1])
        return np.isin(np.arange(len(self.text)), last)

    def _hits(self, piece: str, is_denied: bool, is_marker: bool, is_compound: bool) -> Hits:
        by_word = np.zeros(len(self.words), np.int8)
        for number in range(bisect_left(self.words, piece[0]), bisect_left(self.words, piece[0] + "~")):
            if (self._is_shortened[number] and not is_marker and not is_compound) or piece == self.words[number]:
                by_word[number] = _KIND[_shortens(piece, self.words[number])]
        kinds = by_word[self.text]
        if piece.isalpha() and 1 < len(piece) < 7 and not is_marker:
            kind = _KIND[{2: "two initials", 3: "three initials"}.get(len(piece), "initials")]
            starts = np.array([found.start() for found in re.finditer(f"(?={piece})", self._initials)], np.intp)
            places = starts[self.form_of[starts] == self.form_of[starts + len(piece) - 1], None] + np.arange(len(piece))
            kinds[places] = np.maximum(kinds[places], kind)
        places = np.flatnonzero((kinds > 0) & (self._is_denied == is_denied))
        best = np.zeros(len(self.term_of), np.int8)
        np.maximum.at(best, self.form_of[places], kinds[places])
        beside = np.bincount(self.text[(best > 0)[self.form_of]], minlength=len(self.words))
        company = np.minimum(beside / (np.count_nonzero(best) + 2), 1).astype(np.float32)
        return Hits(best, places[kinds[places] == best[self.form_of[places]]], company)

    def name_words(self, term: int) -> NDArray[np.intp]:
        """The words that count in a term's primary name."""
        form = np.searchsorted(self.term_of, term)
        places = slice(self.starts[form], self.starts[form + 1])
        return self.text[places][self.counts[places]]

    def _topic(self, term: int) -> NDArray[np.intp]:
        """The words of a term's names and definition, which tell its tissue."""
        first, last = self.starts[np.searchsorted(self.term_of, [term, term + 1])]
        definition = words(self.vocabulary.definitions.get(self.terms[term], ""))
        found = {self.number.get(singular(word)) for word in definition}.union(self.text[first:last].tolist())
        return np.array([number for number in found if number is not None], np.intp)


lexicon = lru_cache(maxsize=2)(Lexicon)


def _lay_out(forms: Iterable[str]) -> tuple[list[str], NDArray[np.intp], NDArray[np.intp], NDArray[np.bool_]]:
    """The sorted words. Then, for each place in the text: its word, its form, and whether a hyphen ties it on."""
    codes, tokens = pd.factorize(np.array(running_text(forms), object))
    is_end = (tokens == "\n")[codes]
    form_of = is_end.cumsum() - is_end
    is_kept = ~is_end | (np.bincount(form_of) == 1)[form_of]  # the end stands in where a form has no word
    is_tied = np.array([token[-1] == "-" for token in tokens])[codes] & ~np.roll(is_end, -1)
    text, found = pd.factorize(
        np.array([singular(token.rstrip("-")) for token in tokens], object)[codes[is_kept]], sort=True
    )
    return found.tolist(), text, form_of[is_kept], is_tied[is_kept]


def _shortens(piece: str, word: str) -> str:
    """How a piece may be a way of writing a word with the same first letter."""
    if piece == word:
        return "number" if piece.isdigit() else "letter" if len(piece) == 1 else "word"
    if len(piece) == 1 or not piece.isalpha():
        return "nothing"
    if word.startswith(piece):  # Astro
        return {2: "two first letters", 3: "three first letters"}.get(len(piece), "first letters")
    if len(piece) > 4:  # ductal for duct, mesothelium for mesothelial
        return "stem" if word[:4] == piece[:4] and _ENDING.sub("", word) == _ENDING.sub("", piece) else "nothing"
    letters = iter(word)
    is_skeleton = all(letter in letters for letter in piece) and not set(piece[1:]) & set("aeiou")  # Mk, Plt
    return "consonants" if is_skeleton else "nothing"


def _popularity(vocabulary: Vocabulary) -> dict[str, NDArray[np.float64]]:
    """Signs that people use a term, or do not."""
    terms = vocabulary.names
    signs = {
        "subtypes": np.log1p(np.minimum([vocabulary.descendant_counts[term] for term in terms], 50)),
        "synonyms": np.log1p([len(vocabulary.synonyms.get(term, ())) for term in terms]),
        "coined early": 1 - np.argsort(np.argsort(list(terms))) / len(terms),
        "in wide use": [term in vocabulary.common for term in terms],
        "property": [is_property(name) or is_vague(name) for name in terms.values()],
        "one species": [bool(_SPECIES.search(name)) for name in terms.values()],
    }
    return {name: np.asarray(sign, float) for name, sign in signs.items()}
