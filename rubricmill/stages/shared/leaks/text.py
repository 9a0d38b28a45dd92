"""Texts as one array of bytes, with all that reformatting changes taken out."""

import string
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Keys = NDArray[np.uint64]
Floats = NDArray[np.float64]

END = 0xFF
"""Follows each text. UTF-8 never holds this byte."""
ODD = np.uint64(0x9E3779B97F4A7C15)
MASKS = np.array([2 ** (8 * min(length, 8)) - 1 for length in range(17)], np.uint64)

_MARKUP = (
    r"</?(?:p|br|b|i|u|em|strong|div|span|li|ul|ol|code|pre|sup|sub|h[1-6])(?: ?/| [a-z]+=\S+)?>"
    r"|&#?[a-z0-9]{2,6};"
    r"|\\(?:left|right|text|q?quad|n)(?-u:\b)"
)
_SPELLINGS = {
    **dict.fromkeys(["**", "displaystyle", "mathbf", "mathrm", "operatorname", "textbf"], ""),
    "dfrac": "frac",
    "tfrac": "frac",
    "dbinom": "binom",
    "{,}": ",",
    "\n> ": "\n",
    ",\\!": ",",
}
_IN_LATEX = "√sqrt ≤le ≥ge ≠neq ≡equiv ⌊lfloor ⌋rfloor ⌈lceil ⌉rceil ∑sum ∏prod ∫int ∞infty ∠angle △triangle"
_WIDE_SIGNS = {
    "。": ".",
    "“": '"',
    "”": '"',
    "「": '"',
    "」": '"',
    "−": "-",
    "×": "*",
    "÷": "/",
    "⁄": "/",
    **{entry[0]: f" {entry[1:]} " for entry in _IN_LATEX.split()},
}
_NOT_ALPHANUMERIC = bytes(set(range(128)) - set((string.ascii_lowercase + string.digits).encode()))


def normalised(texts: pl.Series) -> pl.Series:
    """Lower case, without markup or separators of thousands. Beyond ASCII, only letters are left."""
    folded = texts.str.to_lowercase()
    wide = (texts.str.len_bytes() != texts.str.len_chars()).arg_true()
    if len(wide):
        folded = folded.scatter(wide, _folded_beyond_ascii(texts.gather(wide)))
    bare = folded.str.replace_all(_MARKUP, " ").str.replace_many(_SPELLINGS)
    return bare.str.replace_all(r"[,.]([0-9]{3})(?-u:\b)| (000)(?-u:\b)", "$1$2")


def is_latin(texts: pl.Expr) -> pl.Expr:
    """For the most part. Greek letters count, since formulas are full of them."""
    return texts.str.count_matches(r"[\p{L}&&[^\p{Latin}\p{Greek}]]") * 5 <= texts.str.len_chars()


def without_figures(texts: pl.Series) -> pl.Series:
    """The code of a drawing is long, and much the same in every problem."""
    return texts.str.replace_all(r"(?s)\[asy\].*?\[/asy\]", "").str.strip_chars()


def _folded_beyond_ascii(texts: pl.Series) -> pl.Series:
    # NFKC alone would make 23 of 2³.
    powers = texts.str.replace_all(r"[⁰¹²³⁴-⁹⁺⁻ⁿˣ]+", "^$0 ")
    plain = powers.str.normalize("NFKC").str.to_lowercase().str.replace_many(_WIDE_SIGNS)
    return plain.str.replace_all(r"\p{Cf}", "").str.replace_all(r"[^\x00-\x7f\p{L}\p{M}\p{N}]", " ")


@dataclass(frozen=True)
class Stream:
    data: bytes

    @staticmethod
    def of(texts: pl.Series) -> "Stream":
        if texts.is_empty():
            return Stream(b"")
        array = (texts + " ").rechunk().to_arrow().cast(pa.large_string())
        _, offsets, data = array.buffers()
        ends = np.frombuffer(offsets, np.int64)[array.offset : array.offset + len(array) + 1]
        joined = np.frombuffer(data, np.uint8)[ends[0] : ends[-1]].copy()
        joined[ends[1:] - ends[0] - 1] = END
        return Stream(joined.tobytes())

    def alphanumeric(self) -> "Stream":
        return Stream(self.data.translate(None, _NOT_ALPHANUMERIC))

    def letters(self) -> "Stream":
        return Stream(self.data.translate(None, _NOT_ALPHANUMERIC + string.digits.encode()))

    @cached_property
    def array(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.data, np.uint8)

    @cached_property
    def ends(self) -> Ints:
        return np.flatnonzero(self.array == END)

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.ends, prepend=-1) - 1

    @cached_property
    def eights(self) -> Keys:
        """At each position, the eight bytes from there on as one number."""
        return np.ndarray((len(self.data) + 8,), "<u8", self.data + bytes(16), strides=(1,))

    def heads(self, starts: Ints, lengths: Ints) -> Keys:
        """The first bytes of each piece, up to eight, as one number."""
        heads: Keys = self.eights[starts] & MASKS.take(np.minimum(lengths, 8))
        return heads

    def texts(self) -> pl.Series:
        offsets = np.concatenate([[0], np.cumsum(self.lengths)])
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(self.data.replace(bytes([END]), b""))]
        return pl.Series(pa.Array.from_buffers(pa.large_string(), len(self.ends), buffers))


def head_of(word: str) -> int:
    """Its first eight bytes, as `Stream.heads` gives them."""
    return int.from_bytes(word.encode()[:8], "little")


def hashed(first: Keys, second: Keys) -> Keys:
    """Sixteen bytes as a key whose high bits are evenly spread."""
    mixed = first * ODD
    mixed ^= mixed >> np.uint64(29)
    mixed += second
    mixed *= ODD
    return mixed


class KeyTable:
    """Finds hashed keys in about two memory reads each, where a binary search takes twenty."""

    def __init__(self, keys: Keys) -> None:
        self.keys = np.unique(keys)
        bits = len(self.keys).bit_length() + 1
        self._shift = np.uint64(64 - bits)
        buckets = np.arange(2**bits, dtype=np.uint64) << self._shift
        self._first = np.searchsorted(self.keys, buckets).astype(np.int32)
        self._guarded = np.append(self.keys, np.uint64(2**64 - 1))

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, keys: Keys) -> Ints:
        """The place of each in `self.keys`, or -1."""
        places = self._first.take((keys >> self._shift).view(np.int64)).astype(np.int64)
        found = self._guarded.take(places)
        behind = np.flatnonzero(found < keys)
        while len(behind):
            places[behind] += 1
            found[behind] = self._guarded.take(places[behind])
            behind = behind[found[behind] < keys[behind]]
        return np.where((found == keys) & (places < len(self)), places, -1)


class WordTable:
    """Looks up many words at once, by their heads and lengths."""

    def __init__(self, values: Mapping[str, int], otherwise: int) -> None:
        heads, lengths = zip(*((head_of(word), len(word.encode())) for word in values), strict=True)
        keys = hashed(np.array(heads, np.uint64), np.array(lengths, np.uint64))
        self._table = KeyTable(keys)
        self._values = np.full(len(self._table) + 1, otherwise, np.uint64)
        self._values[self._table.find(keys)] = list(values.values())

    def values(self, heads: Keys, lengths: Ints) -> Keys:
        return self._values.take(self._table.find(hashed(heads, lengths.view(np.uint64))))
