"""The word stems and numbers of many texts at once, as hashed keys."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from rubricmill.stages.shared.leaks.numbers import NUMBER_WORDS
from rubricmill.stages.shared.leaks.text import END, MASKS, Ints, Keys, Stream, WordTable, hashed, head_of

# Grammar, and the words with which any task is set. An index of ten items cannot learn these.
_STOP_WORDS = """
about above after again all also am an and another any are as at be because been before being below both but
by can could did do does doing done during each either else for from get gets got had has have having he her
here hers him his how if in into is it its just let many may me might more most much must my no nor not now
of off on once only or other our out over own per same shall she should so some such than that the their
them then there these they this those through to too under until up upon us very was we were what when where
whether which while who whom whose why will with within would yes you your ll re ve don doesn didn isn
according answer assume assuming best calculate choose compute consider correct determine false find
following given identify incorrect option options please problem provided question select solve statement
statements step suppose task true evaluate express enter give simplest obtain state exactly
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())

_LETTER, _DIGIT, _WIDE = 1, 2, 3
_CLASSES = bytes(
    _LETTER if 97 <= byte <= 122 else _DIGIT if 48 <= byte <= 57 else _WIDE if 128 <= byte < END else 0
    for byte in range(256)
)
# By first byte: 6 Latin letters, 5 Cyrillic, 4 Thai or Indic, 2 Chinese, Japanese or Korean.
_STEM_BYTES = np.repeat([16, 6, 10, 12, 6, 8], [97, 31, 96, 3, 13, 16])
_AS_IT_IS = 1
_REWRITES = WordTable(
    {
        word: head_of(digits)
        for word, digits in {**dict.fromkeys(STOP_WORDS, ""), **NUMBER_WORDS, "one": ""}.items()
    },
    _AS_IT_IS,
)
"""Stop words become 0, and number words become digits."""


def _without_endings(heads: Keys, lengths: Ints) -> Ints:
    """`bake`, `bakes`, `baked` and `baking` are all `bak`. A longer word loses its ending by being cut."""
    short = np.flatnonzero((lengths > 3) & (lengths <= 8))
    words, kept = heads.take(short), lengths.take(short).astype(np.uint8)
    for ending in ("s", "ing", "ed", "e", "y", "i"):
        size = len(ending)
        last = (words >> ((kept - size) << 3)) & MASKS[size]
        kept -= ((last == head_of(ending)) & (kept >= size + 3)) * np.uint8(size)
    stemmed = lengths.copy()
    stemmed[short] = kept
    return stemmed


@cache
def small_values() -> Ints:
    """By the two bytes that spell a number under 100, its value. Anything else is far from all of them."""
    values = np.full(2**16, -1000)
    values[[head_of(str(value)) for value in range(100)]] = range(100)
    return values


def inside_a_count(heads: Keys, offsets: Ints) -> Ints:
    """`1, 2, 3, 4, 5` says no more than `1 to 5`, so the places of its inner numbers."""
    values = small_values().take(np.minimum(heads, 2**16 - 1).view(np.int64))
    counts_on = np.append(False, np.diff(values) == 1)
    counts_on[offsets[offsets < len(heads)]] = False
    firsts = np.flatnonzero(counts_on[1:-2] & counts_on[2:-1] & counts_on[3:])
    return np.union1d(firsts + 1, firsts + 2)


@dataclass(frozen=True)
class Stems:
    LATIN, NUMBER, OTHER_SCRIPT = KINDS = range(3)

    keys: Keys
    kinds: Ints
    offsets: Ints
    """Text n has the stems from `offsets[n]` up to `offsets[n + 1]`."""

    @staticmethod
    def of(stream: Stream) -> "Stems":
        classes = np.frombuffer(b"\0" + stream.data.translate(_CLASSES), np.uint8)
        edges = np.flatnonzero(classes[1:] != classes[:-1])
        runs = np.flatnonzero(classes[1:].take(edges) > 0)
        starts, ends = edges.take(runs), edges.take(runs + 1)
        # Scripts without spaces have a word at each character, as far as we can tell.
        wide = np.flatnonzero(stream.array >= 0xE0)
        if len(wide) > len(stream.ends):
            opening = np.zeros(len(stream.data), bool)
            opening[starts] = opening[wide] = True
            opening[stream.ends] = False
            starts = np.flatnonzero(opening)
            ends = edges.take(np.searchsorted(edges, starts, side="right"))

        lengths = ends - starts
        heads = stream.heads(starts, lengths)
        rewritten = _REWRITES.values(heads, lengths)
        digits = rewritten * (rewritten != _AS_IT_IS)
        first = stream.array.take(starts)
        kept = np.flatnonzero(((rewritten == _AS_IT_IS) & ((lengths > 1) | (first < 97))) | (digits > 0))
        starts, first, digits = starts.take(kept), first.take(kept), digits.take(kept)

        heads = heads.take(kept)
        lengths = np.minimum(_without_endings(heads, lengths.take(kept)), _STEM_BYTES.take(first))
        heads = np.where(digits > 0, digits, heads & MASKS.take(lengths))
        tails, long = np.zeros_like(heads), np.flatnonzero(lengths > 8)
        tails[long] = stream.eights[starts[long] + 8] & MASKS.take(lengths[long] - 8)
        offsets = np.concatenate([[0], np.searchsorted(starts, stream.ends)])
        kinds = ((first < 97) | (digits > 0)) * Stems.NUMBER + (first > 127) * Stems.OTHER_SCRIPT
        inner = inside_a_count(heads, offsets)
        keys = np.delete(hashed(heads, tails), inner)
        return Stems(keys, np.delete(kinds, inner), offsets - np.searchsorted(inner, offsets))
