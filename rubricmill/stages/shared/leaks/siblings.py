"""Texts that have an item's instruction or stem, and put another question into it."""

import re

import polars as pl
from rapidfuzz.distance import LCSseq

from rubricmill.stages.shared.leaks.frames import letters_of, sentences_of
from rubricmill.stages.shared.leaks.notation import Notation
from rubricmill.stages.shared.leaks.numbers import digits_in
from rubricmill.stages.shared.leaks.stems import STOP_WORDS

MOST_CHARACTERS = 6000
SHORTEST_FORMULA = 5
SAME_ORDER, SAME_SHAPE = 0.8, 0.7
"""The share of their symbols that a twin's formulas keep: all together, and one by one."""
SHORTEST_INSTRUCTION = 30
SHARED_BY_CHANCE = 0.15

_CONNECTIVES = {
    **dict.fromkeys(["~", "¬", "∼", "\\neg", "\\lnot"], "~"),
    **dict.fromkeys(["∨", "\\lor", "\\vee"], "∨"),
    **dict.fromkeys(["∧", "·", "•", "\\land", "\\wedge"], "∧"),
    **dict.fromkeys(["⊃", "→", "⇒", "\\supset", "\\implies", "\\rightarrow"], "⊃"),
    **dict.fromkeys(["≡", "↔", "⇔", "\\iff", "\\leftrightarrow", "\\equiv"], "≡"),
}
# In LaTeX a tilde is a space, unless a proposition follows.
_CONNECTIVE = re.compile("|".join(map(re.escape, _CONNECTIVES)).replace("\\~", r"~(?= ?[A-Za-z(\[{~])"))
_BETWEEN_FORMULAS = re.compile(r"\s[a-z]{2,}\s|[,.:;\n]")
_FIRST_OPTION = re.compile(r"(?:\n|\s\()[Aa][.):]\s|\sA[.)]\s(?=.*\sB[.)]\s)")
_NUMBER = re.compile(r"[0-9]+")
_WORD = re.compile(r"[^\W\d_]{3,}|\d+")


def has_other_logic(passage: str, item: str) -> bool:
    """Whether a proposition was replaced. Its letters are too few to count, and its signs are no letters."""
    theirs = _propositions(item[:MOST_CHARACTERS])
    ours = _propositions(passage[:MOST_CHARACTERS]) if len(passage) <= MOST_CHARACTERS and theirs else set()
    # A tilde, a raised dot or an arrow alone has other uses.
    is_logic = len(set("".join(ours | theirs))) > 1
    return bool(is_logic and ours - theirs and theirs - ours)


def _propositions(text: str) -> set[str]:
    formulas = _BETWEEN_FORMULAS.split(_FIRST_OPTION.split(text)[0])
    return {"".join(map(_CONNECTIVES.__getitem__, _CONNECTIVE.findall(each))) for each in formulas} - {""}


def has_other_formula(plain: str, item: str, *, same_words: bool) -> bool:
    """Whether two normalised texts differ both in their numbers and in how their formulas are built.

    A rewording may split or join formulas, so they are compared one by one only under the `same_words`.
    """
    plain, item = (_FIRST_OPTION.split(text, maxsplit=1)[0] for text in (plain, item))
    digits, item_digits = digits_in(plain), digits_in(item)
    # Where punctuation was stripped, the same digits run together into other numbers.
    if (
        set(digits) <= set(item_digits)
        or set(item_digits) <= set(digits)
        or "".join(item_digits) in "".join(digits)
        or _NUMBER.sub("0", plain) == _NUMBER.sub("0", item)
    ):
        return False
    ours, theirs = Notation(pl.Series([plain, item])).shapes()
    joined = ["".join(shapes) for shapes in (ours, theirs)]
    if (shorter := min(map(len, joined))) < SHORTEST_FORMULA:
        return False
    if LCSseq.similarity(*joined) < SAME_ORDER * shorter:
        return True
    kept = sum(
        len(shape) * max(LCSseq.normalized_similarity(shape, other) for other in ours) for shape in theirs
    )
    return same_words and kept < SAME_SHAPE * len(joined[1])


def shares_only_a_stem(passage: str, item: str) -> bool:
    """Whether two texts have whole sentences in common, and nothing beside them."""
    ours, theirs = sentences_of(passage[:MOST_CHARACTERS]), sentences_of(item[:MOST_CHARACTERS])
    shared = set(map(letters_of, ours)) & set(map(letters_of, theirs))
    options = sentences_of("".join(_FIRST_OPTION.split(item, maxsplit=1)[1:]))
    stem = " ".join(each for each in theirs if letters_of(each) in shared and each not in options)
    # Sentences with numbers are a problem's facts, and another question on the same facts is a leak.
    if len(letters_of(stem)) < SHORTEST_INSTRUCTION or len(set(digits_in(stem))) > 1:
        return False
    rests = (" ".join(each for each in side if letters_of(each) not in shared) for side in (ours, theirs))
    words = [{word[:5] for word in _WORD.findall(rest.lower()) if word not in STOP_WORDS} for rest in rests]
    fewer = min(map(len, words))
    return fewer >= 3 and len(words[0] & words[1]) <= SHARED_BY_CHANCE * fewer
