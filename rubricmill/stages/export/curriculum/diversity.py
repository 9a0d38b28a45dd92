"""How much a prompt repeats the wording of better ones, with no model and in time linear in the pool.

Two prompts share a MinHash with the probability of their Jaccard similarity. So a prompt's rank among those
with its hash estimates its summed similarity to all that rank above it.
"""

import zlib

import numpy as np
import polars as pl

from rubricmill.runner.tables import Table

HASHES = 8
_CHARACTERS_READ = 600
_ROWS_AT_ONCE = 8192
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\p{L}&&[^\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]+"


def with_priority(rows: pl.DataFrame, prompts: Table) -> pl.DataFrame:
    """Adds `priority`: the information, less for a prompt that better ones resemble or are twins of."""
    names = [f"hash_{index}" for index in range(HASHES)]
    parts = []
    for part in prompts.parts(["id", "messages"]):
        for some in part.iter_slices(_ROWS_AT_ONCE):
            texts = some["messages"].list.last().struct.field("content")
            parts.append(
                pl.DataFrame(_min_hashes(texts), schema=names, orient="row").with_columns(some["id"])
            )
    ranked = rows.join(pl.concat(parts), on="id").sort("information", "shuffle", descending=[True, False])
    crowding = pl.mean_horizontal(pl.int_range(pl.len()).over(name).log1p() for name in names)
    twins_above = pl.int_range(pl.len()).over("family")
    # Unmeasured prompts all have no information, and are still to be told apart by their wording.
    worth = pl.col("information") + 1e-6
    return ranked.with_columns(priority=worth * (-crowding / 2).exp() / (1 + twins_above)).drop(names)


def _min_hashes(texts: pl.Series) -> np.ndarray:
    """Over pairs of neighbouring words. Numbers are no words, so a template's instances hash alike."""
    padded = texts.str.slice(0, _CHARACTERS_READ).str.to_lowercase() + " end end"
    word_lists = padded.str.extract_all(_WORD)
    words = word_lists.explode()
    vocabulary = words.unique()
    codes = pl.Series([zlib.crc32(word.encode()) for word in vocabulary], dtype=pl.UInt64)
    hashed = words.replace_strict(vocabulary, codes).to_numpy()
    ends = word_lists.list.len().cast(pl.Int64).cum_sum().to_numpy()
    pairs = (hashed << np.uint64(32)) | np.roll(hashed, -1)
    # The last two pairs of a text are its padding and the step into the next text.
    pairs[ends - 1] = pairs[ends - 2] = pairs[np.maximum(ends - 3, np.r_[0, ends[:-1]])]
    minima = []
    for _ in range(HASHES):
        pairs = (pairs ^ (pairs >> np.uint64(29))) * _MIXER
        minima.append(np.minimum.reduceat(pairs, np.r_[0, ends[:-1]]))
    return np.stack(minima, axis=1)
