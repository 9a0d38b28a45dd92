"""Formulas and numbers are read alike in any notation, and in any company."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rubricmill.stages.shared.leaks.notation import Notation
from rubricmill.stages.shared.leaks.text import head_of, normalised


def read(texts, part):
    found = getattr(Notation(normalised(pl.Series(texts, dtype=pl.String))), part)
    members = found() if callable(found) else found
    return [members.keys[members.texts == place].tolist() for place in range(len(texts))]


@pytest.mark.parametrize(
    "spellings",
    [
        [
            r"$z^{85} + \frac{1 + \sqrt{5}}{2} \le 3\theta$",
            "w⁸⁵ + (1 + √5)/2 ≤ 3φ",
            "t^85 + (1+sqrt(5))/2 < 3u",
        ],
        [r"$3xy - \dfrac12 \pi = 4.25$", "3ab − ½π = 4.25"],
    ],
)
def test_a_formula_is_the_same_in_latex_unicode_and_plain_text(spellings):
    first, *others = read(spellings, "signs")
    assert first and all(each == first for each in others)


def test_a_rearranged_formula_keeps_its_terms():
    first, rearranged, other = read(["y^2 = -5x + 44", "44 = 5u + v²", "y^3 = 6x + 44"], "terms")
    assert len(first) == 2 and set(first) == set(rearranged)
    assert not set(first) & set(other)


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("Twenty-five of 2.5 per hexagon, then twenty, five.", ["25", "2.5", "6", "20", "5"]),
        ("2³ is not 23", ["2", "3", "23"]),
        ("1, 2, 3, 4, 5 and 1,200", ["1", "5", "1200"]),
    ],
)
def test_numbers_are_read_in_digits_and_in_words(text, numbers):
    assert read([text], "numbers") == [list(map(head_of, numbers))]


_PIECES = st.sampled_from([*"ab x1 20.+-^=(){}$√²π中", " twenty", " two", "sqrt", "\\frac", " sum "])


@given(st.lists(st.lists(_PIECES, max_size=12).map("".join), max_size=4))
def test_a_text_reads_the_same_beside_any_others(texts):
    for part in ("signs", "terms", "numbers", "figures", "words", "phrases", "concepts"):
        assert read(texts, part) == [read([text], part)[0] for text in texts]
