"""Tells a misspelt English word from another word.

The dictionary knows rare real words ("wold", "untied"). The frequencies know the names and technical terms
that the dictionary lacks ("stdin", "monic").
"""

from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import OSA, Prefix

# Frequencies are on the Zipf scale: 3 is once in a million words, and 4 ten times as often.
_EVERYDAY = 5
_VOWELS = frozenset("aeiouy")


@cache
def _lexicon() -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.int64]]:
    """Listed words, their frequencies, and the dictionary. Sorted hashes take a tenth of the memory."""
    import wordfreq
    from spellchecker import SpellChecker

    dictionary = np.sort(np.fromiter(map(hash, SpellChecker("en")), np.int64))
    buckets = wordfreq.read_cBpack(wordfreq.available_languages("large")["en"])
    listed = np.fromiter((hash(word) for bucket in buckets for word in bucket), np.int64)
    frequencies = np.repeat(9 - np.arange(len(buckets)) / 100, list(map(len, buckets)))
    order = np.argsort(listed)
    return listed[order], frequencies[order], dictionary


@lru_cache(maxsize=65_536)
def _look_up(word: str) -> tuple[float, bool]:
    """Its frequency, which is 0 if it is unlisted, and whether the dictionary has it."""
    (listed, frequencies, dictionary), key = _lexicon(), hash(word)
    place = listed[:-1].searchsorted(key)
    frequency = frequencies[place] if listed[place] == key else 0
    return frequency, dictionary[dictionary[:-1].searchsorted(key)] == key


def is_english(words: Sequence[str]) -> bool:
    """Whether the dictionary has two thirds of these lower-case words."""
    return 3 * sum(_look_up(word)[1] for word in words) >= 2 * len(words)


def misspells(spelling: str, right: str, *, may_be_name: bool) -> bool:
    """Whether `spelling` is no word, and one slip from the far commoner lower-case word `right`."""
    wrong = spelling.lower()
    if OSA.distance(wrong, right, score_cutoff=1) != 1 or len(right) < 3 or not (wrong + right).isascii():
        return False
    (frequency, is_word), (usual, _) = _look_up(wrong), _look_up(right)
    if is_word or not usual or (frequency and usual - frequency < 2):
        return False
    if len(right) < 5 and usual - frequency < 3:
        return False  # short strings are crowded with jargon: "trie" and "tire"
    if frequency and spelling.istitle() and (may_be_name or usual < _EVERYDAY):
        return False  # Philipp is somebody's name
    if sorted(wrong) == sorted(right):
        return True  # swapped
    if may_be_name and usual < _EVERYDAY:
        return False
    at = Prefix.similarity(wrong, right)
    if len(wrong) > len(right):
        return wrong == right[:at] + right[at - 1 :]  # doubled
    # Dropping or replacing a letter also makes new words: "ethane" from "methane", "ethanal" from "ethanol".
    if len(right) < 5 or not 0 < at < len(right) - 1 or frequency >= 2:
        return False
    return len(wrong) < len(right) or usual >= (4 if _VOWELS.issuperset(wrong[at] + right[at]) else 3)
