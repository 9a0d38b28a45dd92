"""Cuts many texts into hashed tokens at once. It only serves to find candidates, so it may be coarse."""

import string
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

Hashes = NDArray[np.uint32]
Indexes = NDArray[np.intp]

# The two low bits of a token's hash say what it is.
WORD, NUMBER, SYMBOL = 1, 2, 3
_GAP, _IDEOGRAPH = 0, 5

_END = "\0"
_SPELLINGS = {
    "ß": "ss",
    "ς": "σ",
    r"\(": " ",
    r"\)": " ",
    r"\[": " ",
    r"\]": " ",
    r"\dfrac": r"\frac",
    r"\tfrac": r"\frac",
}
_SYLLABLE_END = r"[[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]&&[\p{M}าะາະ]]"
_FIRST_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], dtype=np.uint64)


def _kind(byte: int) -> int:
    if 0xE3 <= byte <= 0xE9:  # in UTF-8 these begin kana and Han characters
        return _IDEOGRAPH
    if byte >= 0x80 or chr(byte).isalpha():
        return WORD
    if chr(byte) in string.digits:
        return NUMBER
    return SYMBOL if chr(byte) in _END + "#%&()*+-/<=>@[\\]^_{|}~" else _GAP


_KINDS = bytes(_kind(byte) for byte in range(256))


@dataclass(frozen=True)
class Tokens:
    """The tokens of all the texts in a row. Every text closes with an end mark, so none is empty."""

    data: bytes
    start: Indexes
    """Where each token begins in `data`."""
    whole: Hashes
    opening: Hashes
    """A token's first two bytes."""
    closing: Hashes
    """Its last two."""
    bounds: Indexes
    """Text `i` has the tokens from `bounds[i]` up to `bounds[i + 1]`."""


def _folded(texts: pl.Series) -> pl.Series:
    texts = texts.str.to_lowercase().str.replace_many(_SPELLINGS)
    beyond_ascii = (texts.str.len_bytes() != texts.str.len_chars()).arg_true()
    if beyond_ascii.is_empty():
        return texts
    folded = (
        texts.gather(beyond_ascii)
        .str.normalize("NFKC")
        .str.replace_all(r"\p{Cf}", "")
        .str.replace_all("[−–—]", "-")
        .str.replace_all(r"[[\p{P}\p{Z}\p{So}\x{fe0f}]--\p{ascii}]", " ")
        .str.replace_all(_SYLLABLE_END, "$0 ")
    )
    return texts.scatter(beyond_ascii, folded)


def tokenize(texts: pl.Series) -> Tokens:
    """Words, numbers, operators and single ideographs, without case, spacing or sentence punctuation."""
    texts = _folded(texts)
    data = texts.str.join(_END).cast(pl.Binary).item() + _END.encode() + b" " * 8
    kinds = np.frombuffer(data.translate(_KINDS), dtype=np.uint8)

    ideograph, present = kinds == _IDEOGRAPH, kinds != _GAP
    edge = ideograph | (kinds == SYMBOL)
    edge[0] = True
    edge[1:] |= (kinds[1:] != kinds[:-1]) & ~ideograph[:-1]
    edge[3:] |= ideograph[:-3]
    start = np.flatnonzero(edge & present)
    end = np.flatnonzero(edge[1:] & present[:-1]) + 1
    length = end - start

    eight_bytes: NDArray[np.uint64] = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
    head = eight_bytes[start] & _FIRST_BYTES[np.minimum(length, 8)]
    octets = np.frombuffer(data, dtype=np.uint8)
    closing = octets[end - 1].astype(np.uint32) << np.uint32(8) | octets[np.maximum(end - 2, start)]
    mixed = head * np.uint64(0x9E3779B97F4A7C15)
    mixed ^= mixed >> 29
    mixed += (length << 16 | closing).view(np.uint64)
    mixed *= np.uint64(0xBF58476D1CE4E5B9)
    whole = (mixed >> 34).astype(np.uint32) << 2 | kinds[start] & 3

    offsets = np.zeros(len(texts) + 1, dtype=np.intp)
    np.cumsum(texts.str.len_bytes().to_numpy() + 1, out=offsets[1:])
    opening = head.astype(np.uint16).astype(np.uint32)
    return Tokens(data, start, whole, opening, closing, np.searchsorted(start, offsets))


def scrambled(values: Hashes) -> Hashes:
    """Spread every bit of each value over all of its bits."""
    values = (values ^ values >> np.uint32(16)) * np.uint32(0x7FEB352D)
    values = (values ^ values >> np.uint32(15)) * np.uint32(0x846CA68B)
    return values ^ values >> np.uint32(16)


def starts_of(sizes: Indexes) -> Indexes:
    """Where consecutive segments of these sizes begin."""
    return np.cumsum(sizes) - sizes
