"""The measures of a pair that each fitted model reads, made from the columns of its evidence."""

import polars as pl

OTHER_LANGUAGE = 0.3
"""A translation shares less than this of the item's words: names, at most."""


def _sides(measure: str) -> tuple[pl.Expr, pl.Expr, pl.Expr]:
    return pl.col(f"shared_{measure}"), pl.col(f"item_{measure}"), pl.col(f"text_{measure}")


def _lead(measure: str) -> pl.Expr:
    return pl.col(measure) - pl.col(f"{measure}_crowd")


def _compared(name: str, shared: pl.Expr, item: pl.Expr, text: pl.Expr) -> dict[str, pl.Expr]:
    """A rewording leaves things out or adds them. Another problem does both."""
    return {
        f"{name}_shared": shared.clip(0, 15).log1p(),
        f"{name}_of_item": (shared + 0.1) / (item + 0.4),
        f"{name}_of_text": (shared + 0.1) / (text + 0.4),
        f"{name}_replaced": (pl.min_horizontal(item, text) - shared).clip(0, 8).log1p(),
    }


_shared, _item, _text = _sides("weight")
_shared_numbers, _item_numbers, _text_numbers = _sides("number_weight")
_shared_count, _item_count, _text_count = _sides("numbers")
_shared_values, _item_values, _text_values = _sides("values")
_shared_small, _item_small, _text_small = _sides("small")
_unmatched = pl.col("text_digits_unmatched"), pl.col("item_digits_unmatched")
_similarity = pl.col("similarity")

WORD_OVERLAP = _shared / (_item * _text + 1e-9).sqrt()
# Two texts without numbers agree in them.
NUMBER_OVERLAP = (_shared_count + 1) / (_item_count + _text_count - _shared_count + 1)
_few_words_shared = _shared - _shared_numbers < OTHER_LANGUAGE * (_item - _item_numbers)
WORDS_ALONE = 2.5 * (_item_values + pl.col("item_signs") < 0.5)
"""The benefit of the doubt, in log odds. With no numbers or formulas to go by, a first pass knows least."""
IN_OTHER_LANGUAGE = _few_words_shared | pl.col("only_item_is_english")

# The upper limits keep sibling problems, which are worded almost alike, from outweighing their other numbers.
_WORDS = {
    "word_overlap": WORD_OVERLAP.clip(0.05, 0.5).log(),
    "word_crowd": pl.col("word_crowd").log(),
    "shared_words": _shared.clip(0, 15).log1p(),
    "item_covered": (_shared / (_item + 1e-9)).clip(0.05, 0.7).log(),
    "number_overlap": NUMBER_OVERLAP,
    "numbers_missing": (_item_count - _shared_count).log1p(),
}
_ALIGNED = {
    "item_aligned": (pl.col("item_aligned") + 0.5) / (pl.col("item_tokens") + 1),
    "text_aligned": (pl.col("text_aligned") + 0.5) / (pl.col("text_tokens") + 1),
    "aligned": pl.min_horizontal("item_aligned", "text_aligned").clip(0, 15).log1p(),
    "item_unaligned": (pl.col("item_tokens") - pl.col("item_aligned")).clip(0, 15).log1p(),
    "text_unaligned": (pl.col("text_tokens") - pl.col("text_aligned")).clip(0, 15).log1p(),
}
_IN_PROSE = {
    **_compared("rare_words", *_sides("rare")),
    **_compared("values", _shared_values, _item_values, _text_values),
    **_compared("concepts", *_sides("concepts")),
    "words_in_order": pl.col("words_in_order") / (pl.min_horizontal("item_words", "text_words") + 2),
    "nearness": pl.col("nearness").clip(0, 3),
    "nearness_lead": _lead("nearness").clip(0.03, 1.5).log(),
    "phrases_lead": _lead("phrases").clip(-0.2, 0.6),
}
_SCREEN = {
    **_WORDS,
    **_IN_PROSE,
    **_compared("words", _shared - _shared_numbers, _item - _item_numbers, _text - _text_numbers),
    **_compared("signs", *_sides("signs")),
    **_compared("terms", *_sides("terms")),
    **_compared("phrases", *_sides("phrases")),
    **_compared("figures", *_sides("figures")),
    **_compared("neighbours", *_sides("neighbours")),
    **{f"{name}_lead": _lead(name).clip(-0.2, 0.6) for name in ("said", "values", "concepts", "formula")},
    "word_crowd": pl.col("said_crowd").log(),
    "nearness_crowd": pl.col("nearness_crowd"),
    "gist": pl.col("gist").clip(0, 0.9),
    "gist_crowd": pl.col("gist_crowd"),
    "gist_lead": _lead("gist").clip(0.02, 0.5).log(),
    "formula": pl.col("formula"),
    "has_formula": pl.col("item_signs").clip(0, 8).log1p(),
    "has_values": (_item_values + _text_values).clip(0, 1),
    "digits_added": _unmatched[0].clip(0, 2),
    "digits_missing": _unmatched[1].clip(0, 2),
    "digits_agree": ((pl.sum_horizontal(_unmatched) == 0) * _shared_values).clip(0, 2),
    "values_agree": ((_item_values + _text_values - 2 * _shared_values < 0.01) * _shared_values).clip(0, 4),
    "small_numbers_differ": _item_small + _text_small - 2 * _shared_small,
    "counts_differ": (_item_count.log1p() - _text_count.log1p()).abs().clip(0, 1.5),
    "values_in_order": pl.col("values_in_order").clip(0, 8).log1p(),
    "wording_in_order": pl.col("wording_in_order").clip(0, 60).log1p(),
    "wording_of_item": pl.col("wording_in_order") / (pl.col("item_wording") + 3),
    "wording_of_text": pl.col("wording_in_order") / (pl.col("text_wording") + 3),
    "longer": (pl.col("text_wording").log1p() - pl.col("item_wording").log1p()).clip(-1, 1),
}
_CODE_WORDS = {
    **_IN_PROSE,
    "said": pl.col("said") - pl.col("said_crowd") / 2,
    "named": pl.col("named") - pl.col("named_crowd") / 2,
    "shared_words": _WORDS["shared_words"],
    "words_added": (_text - _shared).clip(3, 25).log1p(),
    "item_covered": _shared / (_item + 1),
    "steps": _lead("steps").clip(0, 1),
    "kinds": pl.col("kinds"),
    "kinds_differ": (pl.min_horizontal("text_kinds", "item_kinds") > 0) & (pl.col("kinds") == 0),
    "arity": (pl.min_horizontal("text_arity", "item_arity") >= 0)
    * (1 - 2 * (pl.col("text_arity") != pl.col("item_arity"))),
    "examples": pl.col("examples").clip(0, 3),
}
_CODE_GIST = {**_CODE_WORDS, **_ALIGNED, **{name: _SCREEN[name] for name in ("gist", "gist_crowd")}}

FEATURES = {
    "words": _WORDS,
    "screen": _SCREEN,
    "gist": {**_SCREEN, **_ALIGNED},
    "meaning": {**_SCREEN, **_ALIGNED, "similarity": _similarity.clip(0.3, 0.92)},
    "translation": {
        "numbers_missing": _WORDS["numbers_missing"],
        "numbers_added": (_text_count - _shared_count).log1p(),
        "numbers_shared": _shared_numbers.clip(0, 3),
        "similarity": _similarity.clip(0, 0.85),
        "meaning_lead": _lead("similarity").clip(0.01, 0.4).log(),
    },
    "code words": _CODE_WORDS,
    "code gist": _CODE_GIST,
    "code meaning": {**_CODE_GIST, "similarity": _similarity.clip(0, 0.9)},
}
