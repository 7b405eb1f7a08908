"""Exact matches between a query and a candidate, in any script. A text encoder blurs 1.5 l with 15 l.

The first stage gets them as a vector that can be stored, and the second as features of the pair.
"""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np
from blake3 import blake3

from iris_ray.models.templates import split_lines

LEXICAL_WIDTH = 512
"""One for each bit of a term's digest. With half as many, a word of a row's text would drown in the others' noise."""

MOST_CHARS = 2000
"""Of a text, which bounds the time of a comparison and the size of the caches."""

_FUNCTION_WORDS = frozenset(
    """a an and are as at be by can click do for from go how i in into is it me my now of on one open or our please
    press select so tap that the then there this to want we what which with would you your""".split()  # noqa: SIM905
)
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
"""Scripts that put no space between words, so each character counts as one."""
_WORD = re.compile(rf"[{_UNSPACED}]|\d+|[^\W\d_{_UNSPACED}]+")
_BREAK = re.compile(f"[ {_UNSPACED}]")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
_QUOTED = re.compile(r"\"([^\"]+)\"|“([^”]+)”|`([^`]+)`|(?<!\w)['‘](.+?)['’](?!\w)")
_AROUND_A_NUMBER = "\"'`“”‘’,;:.!?"
_AROUND_A_WORD = _AROUND_A_NUMBER + "()[]"
_TEXTS_REMEMBERED = 8192


@dataclass(frozen=True)
class Phrase:
    """A text, with each form in which it is compared."""

    text: str

    @cached_property
    def folded(self) -> str:
        return self.text.casefold()

    @cached_property
    def words(self) -> list[str]:
        """Without accents or a plural's ending."""
        split = unicodedata.normalize("NFKD", _CAMEL_HUMP.sub(" ", self.text).casefold())
        plain = "".join(char for char in split if not unicodedata.combining(char))
        return [word.removesuffix("s") if len(word) > 3 else word for word in _WORD.findall(plain)]

    @cached_property
    def codes(self) -> frozenset[str]:
        """What stands between spaces and is more than letters, as it is written: 1.5, c#, ab-1234, +."""
        chunks = (chunk.strip(_AROUND_A_WORD) or chunk for chunk in self.folded.split() if chunk != "|")
        return frozenset(chunk for chunk in chunks if not chunk.isalpha())

    @cached_property
    def terms(self) -> dict[str, float]:
        """The words and the codes, with their weights."""
        return {word: 0.2 if word in _FUNCTION_WORDS else 1.0 for word in self.words} | dict.fromkeys(
            sorted(self.codes), 1.5
        )

    @cached_property
    def bigrams(self) -> frozenset[str]:
        return frozenset(map(" ".join, pairwise(self.words)))

    @cached_property
    def trigrams(self) -> frozenset[str]:
        """Of letters, which a typing mistake or another ending mostly leaves."""
        return frozenset(f" {word} "[at : at + 3] for word in self.words for at in range(len(word)))

    @cached_property
    def quotes(self) -> list[str]:
        return ["".join(groups).strip() for groups in _QUOTED.findall(self.text)]


@dataclass(frozen=True)
class Fields:
    """A candidate's text: `key: name | more` on its first line, and its context on any others."""

    line: Phrase
    key: Phrase
    name: Phrase
    context: Phrase


@lru_cache(_TEXTS_REMEMBERED)
def phrase(text: str) -> Phrase:
    return Phrase(" ".join(unicodedata.normalize("NFKC", text).split()))


def fields(text: str) -> Fields:
    line, context = split_lines(text)
    key, colon, name = line.partition(" | ")[0].partition(": ")
    return Fields(*map(phrase, (line, key if colon else "", name if colon else key, context)))


def lexical_vector(first: str, context: str = "") -> np.ndarray:
    """The sum of a random direction for each term. Each of the two texts counts by the root of its length.

    Unit length would hide a part number in a wordy task, and no scaling would favour whatever is longest.
    """
    return _sum_of_terms(first[:MOST_CHARS]) + _sum_of_terms(context[:MOST_CHARS])


@lru_cache(_TEXTS_REMEMBERED)
def _sum_of_terms(text: str) -> np.ndarray:
    if not text:
        return np.zeros(LEXICAL_WIDTH, np.float32)
    # The text as it stands is a term too, so that no two texts share a vector.
    weights = phrase(text).terms | dict.fromkeys(sorted(phrase(text).bigrams), 0.5) | {f"= {text}": 0.3}
    digests = np.frombuffer(b"".join(blake3(term.encode()).digest(LEXICAL_WIDTH // 8) for term in weights), np.uint8)
    signs_NW = np.unpackbits(digests).reshape(-1, LEXICAL_WIDTH) * np.float32(2) - 1
    weights_N = np.fromiter(weights.values(), np.float32)
    return (weights_N[:, None] * signs_NW).sum(axis=0) / math.sqrt(LEXICAL_WIDTH * np.linalg.norm(weights_N))


def match_features(query_text: str, candidate_text: str) -> dict[str, float]:
    """Each is about 1 at most. Checkpoints depend on their meanings and their order."""
    query, found = phrase(query_text[:MOST_CHARS]), fields(candidate_text[:MOST_CHARS])
    name, line, context = found.name, found.line, found.context
    anywhere, quotes = line.terms | context.terms, [quote.casefold() for quote in query.quotes]
    is_in_query = _stands_in(name.folded, query.folded)
    return {
        "name is the query": name.folded == query.folded or line.folded == query.folded,
        "name is the query, in its case": name.text == query.text or line.text == query.text,
        "name is quoted": name.folded in quotes,
        "name is quoted, in its case": name.text in query.quotes,
        "name stands in the query": is_in_query,
        "name stands in the query, in its case": _stands_in(name.text, query.text),
        "length of the name that stands there": is_in_query * _count(name.words),
        "share of the name in the query": _share(name.terms, query.terms),
        "share of the name's trigrams in the query": _share(dict.fromkeys(name.trigrams, 1.0), query.trigrams),
        "key is in the query": _share(found.key.terms, query.terms),
        "share of the query in the name": _share(query.terms, name.terms),
        "share of the query in the line": _share(query.terms, line.terms),
        "share of the query in the context": _share(query.terms, context.terms),
        "share of the query anywhere": _share(query.terms, anywhere),
        "words found only in the context": _count(_content_words(query) & context.terms.keys() - line.terms.keys()),
        "words found nowhere": _count(_content_words(query) - anywhere.keys()),
        "bigrams in the line": _count(query.bigrams & line.bigrams),
        "bigrams in the context": _count(query.bigrams & context.bigrams),
        "codes found": _count(query.codes & anywhere.keys()),
        "codes found nowhere": _count(query.codes - anywhere.keys()),
        "codes of the name that the query lacks": _count(name.codes - query.terms.keys()),
        "quotes found": _count([each for each in quotes if _stands_in(each, f"{line.folded} {context.folded}")]),
        "quotes": _count(quotes),
        "length of the query": _count(query.words) / 2,
        "length of the name": _count(name.words),
        "length of the context": _count(context.words) / 2,
    }


def _content_words(text: Phrase) -> set[str]:
    return set(text.words) - _FUNCTION_WORDS


def _stands_in(part: str, whole: str) -> bool:
    """Whole, so that "c" is not in "c#", "5 l" in "1.5 l", nor the page "1" in the footnote "[1]"."""
    around = _AROUND_A_NUMBER if part.isdigit() else _AROUND_A_WORD
    start = whole.find(part) if part else -1
    while start >= 0:
        before, after = _BREAK.split(whole[:start][::-1], 1)[0], _BREAK.split(whole[start + len(part) :], 1)[0]
        if not (before + after).strip(around):
            return True
        start = whole.find(part, start + len(part) + len(after))
    return False


def _share(weights: dict[str, float], among: Collection[str]) -> float:
    return math.fsum(weight for term, weight in weights.items() if term in among) / (math.fsum(weights.values()) or 1)


def _count(things: Iterable[object]) -> float:
    return math.log1p(len([*things])) / 2


MATCH_FEATURES = list(match_features("", ""))
