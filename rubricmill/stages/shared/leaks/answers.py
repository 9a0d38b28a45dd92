"""What it adds that a prompt's answer is the item's."""

import polars as pl

_SPELLING = r"\\(?:left|right|text|[,!])|\.0+$|[\s${}]"
_OFTEN_BY_CHANCE = r"^(?:\(?[a-j]\)?|-?[012]|yes|no|true|false|none|)$"
ONE_DIGIT, OTHER = 1.0, 2.5
"""Log odds. Of two different problems that are alike in words, few have one answer."""


def telling(answers: pl.Series) -> pl.Series:
    """In one spelling, and null where many problems share the answer."""
    bare = answers.str.to_lowercase().str.replace_all(_SPELLING, "").str.replace_all(r"\\[dt]frac", r"\frac")
    bare = bare.str.replace_all(r",(\d{3})", "$1")
    return bare.set(bare.str.contains(_OFTEN_BY_CHANCE).fill_null(False), None)


def odds_of_answers(ours: pl.Series, theirs: pl.Series) -> pl.Series:
    """Of `telling` answers. Another one takes nothing away, since it may be the same in another form."""
    return ((ours == theirs) * (ONE_DIGIT + (ours.str.len_chars() > 1) * (OTHER - ONE_DIGIT))).fill_null(0)
