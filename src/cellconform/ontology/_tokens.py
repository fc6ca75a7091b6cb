"""Cutting a label into the pieces that may stand for words."""

import re
import unicodedata
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from ._words import singular

DENIALS = frozenset({"negative", "neg", "low", "lo", "dim"})
FILLERS = frozenset({"cell", "of", "the", "type", "positive", "and", "or", "in"})
# Words that a label may leave out of a name. One that has "lineage" means more than the type, though.
OPTIONAL = FILLERS | DENIALS | {"lineage"}
# Words for a state, which any type can be in. Alone they name nothing.
STATES = frozenset(
    {"activated", "active", "cycling", "proliferating", "dividing", "resting", "quiescent", "stressed", "inflammatory"}
    | {"mature", "immature", "early", "late", "fetal", "adult", "differentiated", "differentiating", "intermediate"}
)
_LEVELS = frozenset({"positive", "high", "hi"})
_WORD = re.compile(r"[a-z]+\d*|\d+")
_PIECE = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]+(?![a-z]{2})[a-z]?|[a-z]|\d+")
_SIGNS = (  # each starts with its sign, which makes the search of a long text fast
    (re.compile(r"\+(?<=\w.)"), " positive "),
    (re.compile(r"-(?:(?<=[\dA-Z].)(?!\w)|(?<=\d.)(?=CD\d))"), " negative "),
)
_MARKER = re.compile(r"(?!CD\d)[A-Z]{3,}\d+[A-Z]\d*|[A-Z][a-z]+\d+[a-z]+\d*")
_COMPOUND = re.compile(r"[a-z][A-Z]")
_NEGATED = re.compile(r"[nN](?<!\w.)(?i:on[ _-]?(?=[a-z]{3}))")
_MOST_CHUNKS = 12
_LONGEST_LABEL = 200


class Chunk(NamedTuple):
    """A run of letters and digits. Each reading cuts it into other pieces."""

    readings: tuple[tuple[str, ...], ...]
    is_denied: bool  # as CD16 is in "CD16- NK"
    is_marker: bool  # a gene, a protein or a state: it abbreviates nothing, and a term need not have it
    is_compound: bool  # a capital inside it starts a new word, so "MuSC" is not short for "muscle"


def words(text: str) -> list[str]:
    """The words of a term's name."""
    return _WORD.findall(_spelled_out(text).lower())


def running_text(texts: Iterable[str]) -> list[str]:
    """The words of many names in one pass. A word keeps the hyphen after it, and a newline ends each name."""
    lines = "".join([text.replace("\n", " ") + "\n" for text in texts])
    return re.findall(rf"(?:{_WORD.pattern})-?|\n", _spelled_out(lines).lower())


def chunks(label: str, known: Container[str]) -> tuple[Chunk, ...]:
    """The chunks of a label, given the words that terms have."""
    texts = re.findall(r"[A-Za-z\d]+", _spelled_out(label[:_LONGEST_LABEL]))[:_MOST_CHUNKS]
    found: list[Chunk] = []
    for text, following in zip(texts, [*map(str.lower, texts[1:]), ""], strict=False):
        word = singular(text.lower())
        # After a gene, "high" is its level, and not the first word of "high endothelial venule".
        if word not in FILLERS and word not in DENIALS and not (found and word in _LEVELS):
            is_denied = following in DENIALS
            is_marker = is_denied or following in _LEVELS or bool(_MARKER.fullmatch(text))
            is_marker |= word in STATES
            readings = ((word,),) if is_marker else tuple(_readings(text, known))
            found.append(Chunk(readings, is_denied, is_marker, bool(_COMPOUND.search(text))))
    return tuple(found)


def without_shared_prefix(labels: Sequence[str]) -> list[str]:
    """Drop a small letter that nearly all labels start with, such as an h for human."""
    letter, count = Counter(label[:1] for label in labels).most_common(1)[0]
    if not letter.islower() or count < max(5, 0.8 * len(labels)) or all(label.islower() for label in labels):
        return list(labels)
    return [label.removeprefix(letter) for label in labels]


def _readings(text: str, known: Container[str]) -> list[tuple[str, ...]]:
    whole = _lowered(text)
    if (whole in known and whole.isalpha() and len(whole) > 3) or re.fullmatch(r"[a-z]\d+", whole):
        return [(whole,)]
    readings = [
        (whole,),
        tuple(map(_lowered, re.findall(r"\d+|\D+", text))),
        tuple(map(_lowered, re.findall(r"\D+\d*|\d+", text))),
        tuple(map(_lowered, _PIECE.findall(text))),
    ]
    letters = whole.rstrip("0123456789")
    if re.fullmatch(r"[TB][a-z]{3,5}\d*", text):  # Tmem: the lineage, and then the kind
        readings.append((letters[0], letters[1:]))
    return list(dict.fromkeys(tuple(piece for piece in reading if piece != "cell") for reading in readings))


def _lowered(piece: str) -> str:
    return piece[:-1].lower() if re.search(r"[A-Z]{2}s$", piece) else singular(piece.lower())


def _spelled_out(text: str) -> str:
    """Write signs and Greek letters as words, and drop accents."""
    for sign, word in _SIGNS:
        text = sign.sub(word, text)
    text = _NEGATED.sub("non", text)
    return text if text.isascii() else re.sub(r"[^\0-\x7f]", _in_ascii, text)


def _in_ascii(found: re.Match[str]) -> str:
    letters = unicodedata.normalize("NFKD", found[0])
    names = [unicodedata.name(letter, "") for letter in letters]
    spelled = (
        f" {n.split()[-1].lower()} " if n.startswith("GREEK") else c for c, n in zip(letters, names, strict=True)
    )
    return "".join(spelled).encode("ascii", "ignore").decode()
