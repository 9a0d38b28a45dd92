"""A few bytes for each prompt, in which its copies agree with it."""

import string
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rubricmill.stages.deduplicate.polite_words import VOCABULARY
from rubricmill.stages.deduplicate.tokens import WORD, Hashes, Indexes, Tokens, scrambled, starts_of, tokenize

_LONGEST_GREETING = 48
_LETTERS = 32
# Bin 0 takes every byte that is no part of a word.
_LETTER_BINS = bytes(1 + byte % 31 if byte >= 0x80 or chr(byte).isalpha() else 0 for byte in range(256))
_LETTER_WEIGHTS = scrambled(np.arange(1, _LETTERS + 1, dtype=np.uint32))


@dataclass(frozen=True)
class Sketches:
    """One row a prompt. All of it leaves out the polite words at the edges of each turn."""

    keys: Hashes
    """Five hashes. A typo in one word, or a change of spacing, leaves at least one of them as it was."""
    figures: Hashes
    """A hash of the numbers and operators, in order."""
    letters: NDArray[np.uint8]
    """How often each letter occurs, modulo 256."""

    @staticmethod
    def joined(batches: list["Sketches"]) -> "Sketches":
        return Sketches(
            np.concatenate([batch.keys for batch in batches]),
            np.concatenate([batch.figures for batch in batches]),
            np.concatenate([batch.letters for batch in batches]),
        )


def _slips(word: str) -> set[str]:
    found = set()
    for place in range(len(word)):
        before, letter, after = word[:place], word[place], word[place + 1 :]
        found |= {before + after, before + letter * 2 + after, before + after[:1] + letter + after[1:]}
        found |= {before + other + after for other in string.ascii_lowercase if len(word) > 5}
    return found


@cache
def _polite_tokens() -> Hashes:
    """With their typos, or a prompt that begins "Plaese" would be cut elsewhere than its original."""
    words = {word for phrase in VOCABULARY for word in phrase.split()} | {"-", ")"}
    slips = [slip for word in words if len(word) > 4 and word.isascii() for slip in _slips(word)]
    return np.unique(tokenize(pl.Series([*words, *slips])).whole)


def _past_politeness(whole: Hashes, first: Indexes, stop: Indexes, step: int) -> Indexes:
    polite, reached = _polite_tokens(), first.copy()
    moving = np.flatnonzero(reached != stop)
    for _ in range(_LONGEST_GREETING):
        met = whole[reached[moving]]
        moving = moving[polite.take(np.searchsorted(polite, met), mode="clip") == met]
        reached[moving] += step
        moving = moving[reached[moving] != stop[moving]]
        if not len(moving):
            break
    return reached


def _cores(tokens: Tokens) -> tuple[Indexes, Indexes]:
    """The tokens of each turn between its greeting and its thanks; all of them where nothing else is left."""
    first, mark = tokens.bounds[:-1], tokens.bounds[1:] - 1
    low = _past_politeness(tokens.whole, first, mark, 1)
    high = _past_politeness(tokens.whole, mark - 1, low - 1, -1) + 1
    return np.where(low < high, low, first), np.where(low < high, high, mark)


def _letter_counts(tokens: Tokens, low: Indexes, high: Indexes, prompt: Indexes) -> NDArray[np.uint8]:
    cuts = np.column_stack([tokens.start[low], tokens.start[high]]).ravel()
    rows = np.zeros(len(cuts) + 1, dtype=np.intp)  # row 0 takes what lies between the cores
    rows[1::2] = (prompt + 1) * _LETTERS
    cells = np.repeat(rows, np.diff(cuts, prepend=0, append=len(tokens.data)))
    cells += np.frombuffer(tokens.data.translate(_LETTER_BINS), dtype=np.uint8)
    counts = np.bincount(cells, minlength=(prompt[-1] + 2) * _LETTERS).reshape(-1, _LETTERS)[1:]
    counts[:, 0] = 0
    return counts.astype(np.uint8)


def sketch(turns: pl.Series, turn_counts: Indexes) -> tuple[Sketches, Hashes, Indexes]:
    """The sketches of conversations, the hashes of all their tokens, and how many of those each has."""
    tokens = tokenize(turns)
    low, high = _cores(tokens)
    turn_sizes = high - low + 1
    chosen = np.arange(turn_sizes.sum()) + np.repeat(low - starts_of(turn_sizes), turn_sizes)
    chosen[np.cumsum(turn_sizes) - 1] = tokens.bounds[1:] - 1
    sizes = np.add.reduceat(turn_sizes, starts_of(turn_counts))
    starts = starts_of(sizes)

    def total(values: Hashes, at: Indexes = starts) -> Hashes:
        return np.add.reduceat(values, at, dtype=np.uint32)

    def places(counts: Indexes) -> Hashes:
        return (np.arange(counts.sum()) - np.repeat(starts_of(counts), counts)).astype(np.uint32)

    whole, place = tokens.whole[chosen], places(sizes)
    is_word = whole & 3 == WORD
    figure_counts = total((~is_word).astype(np.uint32)).astype(np.intp)
    figures = total(scrambled(whole[~is_word] + places(figure_counts)), starts_of(figure_counts))
    letters = _letter_counts(tokens, low, high, np.repeat(np.arange(len(turn_counts)), turn_counts))
    keys = [figures + (letters * _LETTER_WEIGHTS).sum(axis=1, dtype=np.uint32)]

    # Every second word counts only by one of its ends, and a typo spares one end or the other.
    weight = scrambled(place + np.uint32(1)) | 1
    in_full = total(whole * weight)
    odd = is_word & (place & 1 == 1)
    for end in (tokens.opening, tokens.closing):
        blurred = (end[chosen] - whole) * weight
        keys += [in_full + total(blurred * half) for half in (odd, is_word ^ odd)]
    return Sketches(np.column_stack(keys), figures, letters), whole, sizes
