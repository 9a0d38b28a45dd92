"""Tells a misspelt word from another word, by how often each occurs in the prompt's language.

Frequencies are on the Zipf scale: 3 is once in a million words, 6 once in a thousand, and 0 is unlisted.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Prefix

Slip = Literal["swap", "double", "drop", "replace"]

_COMMON_WORDS_DOWN_TO = 4.6
_SHORTEST_UNLISTED = 5
# Science coins words from these parts, and few of them are listed: ethanal, macrostate, adsorbent.
_TECHNICAL_PART = re.compile(
    r"^(?:m[ia]cro|a[bd](?=sor|duc)|home?o)|(?:[aeiyo]ne|[oay]l|[ai]te|ide|[oa]se|[aeiou])s?$"
)
_ROMAN_NUMERAL = re.compile(r"[ivxlcdm]+")
_SEQUENCE = re.compile(r"[acgtun]+|[ivxlcdm]+|[b-df-hj-np-tv-xz]+")


def _buckets(language: str, size: str) -> list[list[str]]:
    """A language's words; bucket `i` has those of frequency 9 - i / 100."""
    import wordfreq

    return wordfreq.read_cBpack(wordfreq.available_languages(size)[language])


@cache
def _listed(language: str) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """Sorted hashes and their frequencies, which take a tenth of the memory of the words."""
    buckets = _buckets(language, "best")
    hashes = np.fromiter((hash(word) for bucket in buckets for word in bucket), dtype=np.int64)
    levels = np.repeat(9 - np.arange(len(buckets)) / 100, [len(each) for each in buckets])
    order = np.argsort(hashes)
    return hashes[order], levels[order].astype(np.float32)


@lru_cache(maxsize=65_536)
def frequency(word: str, language: str) -> float:
    hashes, levels = _listed(language)
    wanted = hash(word.casefold())
    place = min(int(hashes.searchsorted(wanted)), len(hashes) - 1)
    return float(levels[place]) if hashes[place] == wanted else 0.0


@cache
def _common_words() -> dict[str, list[tuple[str, float]]]:
    import wordfreq

    found = defaultdict(list)
    for language in sorted(wordfreq.available_languages("small")):
        for index, bucket in enumerate(
            _buckets(language, "small")[: round(100 * (9 - _COMMON_WORDS_DOWN_TO))]
        ):
            for word in bucket:
                found[word].append((language, 9 - index / 100))
    return dict(found)


def language_of(words: Sequence[str]) -> str:
    """The language in which the first of these lower-case words are most common."""
    sample = [word for word in words[:60] if word.isalpha() and (len(word) > 1 or not word.isascii())][:20]
    if 4 * sum(frequency(word, "en") >= 4 for word in sample) >= 3 * len(sample):
        return "en"
    # A formula has a few short words of every language, so English has a start where it is possible.
    scores = defaultdict(float, en=10.0 if all(word.isascii() for word in sample) else 0.1)
    for word in sample:
        for language, level in _common_words().get(word, ()):
            scores[language] += level
    return max(scores, key=scores.__getitem__)


def slip_between(one: str, other: str) -> Slip | None:
    """The single slip of the fingers that turns one text into the other."""
    short, long = sorted((one, other), key=len)
    at = Prefix.similarity(short, long)
    if len(long) == len(short) + 1 and short[at:] == long[at + 1 :]:
        return "double" if at and long[at] == long[at - 1] else "drop"
    if len(long) != len(short) or at == len(short):
        return None
    if short[at + 1 :] == long[at + 1 :]:
        return "replace"
    return (
        "swap"
        if short[at : at + 2] == long[at : at + 2][::-1] and short[at + 2 :] == long[at + 2 :]
        else None
    )


def is_plain(one: str, other: str) -> bool:
    """False where the words differ in a part that may coin a term, or are numerals or sequences."""
    return _TECHNICAL_PART.sub("", one) != _TECHNICAL_PART.sub("", other) and not _SEQUENCE.fullmatch(
        one + other
    )


def misspells(wrong: str, right: str, language: str) -> bool:
    """Whether `wrong` is one slip from the word `right`, and so much rarer that it is no word itself."""
    slip = slip_between(wrong, right)
    if slip is None or min(len(wrong), len(right)) < 3 or _ROMAN_NUMERAL.fullmatch(wrong + right):
        return False
    rare, common = frequency(wrong, language), frequency(right, language)
    if slip in ("swap", "double"):
        return common > 0 if rare == 0 else rare < 3.2 and common - rare >= (1.5 if rare < 2.5 else 2)
    if (len(wrong) > len(right) and right in wrong) or (common < 4.5 and not is_plain(wrong, right)):
        return False  # a letter at either end makes words: asocial, sinh
    if rare == 0:
        return common >= (2 if wrong[0] == right[0] and (slip == "drop" or len(right) > 6) else 3)
    if len(wrong) < len(right) and wrong not in right:
        return (rare < 2.2 and common - rare >= 1.8) or (rare < 2.9 and common - rare >= 2.7)
    return rare < 2 and common - rare >= 2.5


def garbles(one: str, other: str, language: str) -> bool:
    """Whether two unlisted words, such as a rare name and its typo, differ only by a swap or a doubling."""
    return (
        min(len(one), len(other)) >= _SHORTEST_UNLISTED
        and slip_between(one, other) in ("swap", "double")
        and frequency(one, language) == frequency(other, language) == 0
        and not _SEQUENCE.fullmatch(one)
    )


def misplaces_space(pieces: Sequence[str], language: str) -> bool:
    """True of "of the" against "ofthe" and "wo rd" against "word"; not of "a typical" against "atypical"."""
    joined, rarest = frequency("".join(pieces), language), min(frequency(each, language) for each in pieces)
    return rarest - joined >= 3 or (joined - rarest >= 1 and rarest < 3)


def _likelihood(text: str, language: str) -> float:
    """The log probability of unspaced text, cut into its likeliest words."""
    best = [0.0]
    for end in range(1, len(text) + 1):
        starts = range(max(end - 5, 0), end)
        best.append(
            max(
                best[start] + level - 9
                for start in starts
                if (level := frequency(text[start:end], language)) or start == end - 1
            )
        )
    return best[-1]


def reads_better_by(one: str, other: str, language: str) -> float:
    """For a few characters of Chinese or Japanese: how many powers of ten likelier `one` is than `other`."""
    return _likelihood(one, language) - _likelihood(other, language)
