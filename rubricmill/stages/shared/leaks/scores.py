"""From evidence to a score: three small logistic models, fitted by `python -m bench.decontamination_fit`."""

from functools import cache
from pathlib import Path

import orjson
import polars as pl

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
OTHER_LANGUAGE = 0.3
"""A translation shares less than this of the item's words: names, at most."""
WORDS_BESIDE_MEANING = 2
"""Log odds that the words lose where an embedding has a say. They still win where it misses a plain case."""


def _sides(measure: str) -> tuple[pl.Expr, pl.Expr, pl.Expr]:
    return pl.col(f"shared_{measure}"), pl.col(f"item_{measure}"), pl.col(f"text_{measure}")


_shared, _item, _text = _sides("weight")
_shared_numbers, _item_numbers, _ = _sides("number_weight")
_shared_count, _item_count, _text_count = _sides("numbers")
_similarity = pl.col("similarity")

_word_overlap = _shared / (_item * _text + 1e-9).sqrt()
# Two texts without numbers agree in them.
_number_overlap = (_shared_count + 1) / (_item_count + _text_count - _shared_count + 1)

# The upper limits keep sibling problems, which are worded almost alike, from outweighing their other numbers.
FEATURES = {
    "word_overlap": _word_overlap.clip(0.05, 0.5).log(),
    "word_crowd": pl.col("word_crowd").log(),
    "shared_words": _shared.clip(0, 15).log1p(),
    "item_covered": (_shared / (_item + 1e-9)).clip(0.05, 0.7).log(),
    "number_overlap": _number_overlap,
    "numbers_missing": (_item_count - _shared_count).log1p(),
    "numbers_added": (_text_count - _shared_count).log1p(),
    "numbers_shared": _shared_numbers.clip(0, 3),
    "similarity": _similarity.clip(0, 0.85),
    "meaning_crowd": pl.col("meaning_crowd"),
    "meaning_lead": (_similarity - pl.col("meaning_crowd")).clip(0.01, 0.4).log(),
}

_WORDS = ["word_overlap", "word_crowd", "shared_words", "item_covered", "number_overlap", "numbers_missing"]
RULE_FEATURES = {
    "words": _WORDS,
    "meaning": [*_WORDS, "numbers_shared", "similarity", "meaning_crowd"],
    "translation": ["numbers_missing", "numbers_added", "numbers_shared", "similarity", "meaning_lead"],
}
APPLIES = {
    "words": pl.lit(True),
    "meaning": _similarity.is_not_null(),
    "translation": pl.col("multilingual")
    & (_shared - _shared_numbers < OTHER_LANGUAGE * (_item - _item_numbers)),
}


@cache
def weights() -> dict[str, dict[str, float]]:
    return dict(orjson.loads(WEIGHTS_FILE.read_bytes()))


def rule_score(rule: str) -> pl.Expr:
    """From 0 to 1. At 0.5 the rule takes a pair for a leak."""
    fitted = weights()[rule]
    odds = sum((fitted[name] * FEATURES[name] for name in RULE_FEATURES[rule]), pl.lit(fitted["bias"]))
    if rule == "words":
        odds -= WORDS_BESIDE_MEANING * _similarity.is_not_null()
    return pl.when(APPLIES[rule]).then(1 / (1 + (-odds).exp())).otherwise(0).round(4)


def scored(evidence: pl.DataFrame, least: float) -> pl.DataFrame:
    """The pairs that some rule scores at `least` or above, each with its highest score and that rule."""
    rule = pl.coalesce(pl.when(pl.col(rule) == pl.col("score")).then(pl.lit(rule)) for rule in RULE_FEATURES)
    return (
        evidence.lazy()
        .with_columns(**{rule: rule_score(rule) for rule in RULE_FEATURES})
        .with_columns(score=pl.max_horizontal(*RULE_FEATURES))
        .filter(pl.col("score") >= least)
        .select(
            "passage",
            "view",
            "score",
            _similarity.round(4),
            rule=rule,
            word_overlap=_word_overlap.round(4),
            number_overlap=_number_overlap.round(4),
        )
        .collect()
    )
