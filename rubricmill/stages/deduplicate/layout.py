"""When a difference of case or spacing is only style.

In code, formulas and quotations it is meaning, unless the prose around them changed in the same way.
"""

import re
from itertools import pairwise

from rubricmill.stages.deduplicate.wording import Wording

Aligned = list[tuple[int, int]]
"""Pairs of equal tokens: their places in one text and in the other."""

_ABOUT_CASE = re.compile(
    r"(?:upper|lower|camel|title)[ -]?case|capital(?:i[sz]| letter)|case[ -](?:in)?sensitiv", re.I
)
_RESTYLED_FROM = 3
_FEWEST_TOKENS_FOR_CONTEXT = 14


def _begins_sentence(wording: Wording, token: int) -> bool:
    return wording.before(token) in ("", ".", "?", "!", ":", "#", '"', "'") or "\n" in wording.gaps[token]


def case_is_style(one: Wording, other: Wording, recased: Aligned) -> bool:
    """True if a whole text was folded or restyled, or if only ordinary words changed."""
    plain, unsure, literal = 0, 0, 0
    for here, there in recased:
        word, other_word = one.tokens[here], other.tokens[there]
        if one.setting(here) != "prose" and other.setting(there) != "prose":
            literal += 1
        elif word.lower() == "i" or (
            _begins_sentence(one, here) and word[1:] == other_word[1:] and _is_word(one, here)
        ):
            plain += 1
        elif len(word) > 3:
            unsure += 1  # Polish and polish, but also Python and python
            literal += not all(each[1:].islower() or each.isupper() for each in (word, other_word))  # myVar
        else:
            literal += 1  # x and X, CO and Co, mW and MW
    if literal and _ABOUT_CASE.search(one.text) and any(one.setting(here) == "quoted" for here, _ in recased):
        return False
    uniform = any(text.islower() or text.isupper() for text in (one.text, other.text))
    words = sum(len(token) > 1 and token.isalpha() for token in one.tokens)
    is_folded = uniform and (plain > 0 or (unsure > 0 and len(recased) > 1))
    if is_folded or (unsure >= _RESTYLED_FROM and 3 * len(recased) >= words):
        return True
    if not literal and (not unsure or len(one.tokens) >= _FEWEST_TOKENS_FOR_CONTEXT):
        return True
    every_word = len(recased) >= max(words - 1, 2 - unsure) and one.setting(0) == "prose"
    return every_word and (_is_shouted(one.text, other.text) or _is_shouted(other.text, one.text))


def _is_shouted(text: str, original: str) -> bool:
    return text in (original.upper(), original.title())


def _is_word(wording: Wording, token: int) -> bool:
    """Whether it is more than a variable, as the "A" of "A train leaves" is."""
    following = wording.tokens[token + 1 : token + 2]
    return len(wording.tokens[token]) > 1 or (bool(following) and following[0].isalnum())


def spacing_is_style(one: Wording, other: Wording, respaced: Aligned, aligned: Aligned) -> bool:
    both_have_lines = "\n" in one.text and "\n" in other.text
    if both_have_lines and not _same_indentation(one, other, aligned):
        return False
    in_prose = in_quotes = False
    for here, there in respaced:
        gap, other_gap = one.gaps[here], other.gaps[there]
        settings = {one.gap_setting(here), other.gap_setting(there)}
        is_rigid = "quoted" in settings or ("code" in settings and one.before(here) not in ",;")
        if bool(gap) != bool(other_gap) and is_rigid:
            return False
        if ("\n" in gap) != ("\n" in other_gap) and both_have_lines and _break_matters(one, here):
            return False
        in_quotes |= "quoted" in settings and gap.replace("\n", " ") != other_gap.replace("\n", " ")
        in_prose |= "quoted" not in settings
    return in_prose or not in_quotes


def _break_matters(wording: Wording, token: int) -> bool:
    """In code, and between the cells of a grid."""
    cells = (wording.before(token), wording.tokens[token])
    in_grid = all(len(cell) == 1 or cell.isdigit() for cell in cells) and cells[0] not in ".?!:,"
    return wording.setting(token) == "code" or (in_grid and wording.setting(token) == "prose")


def _same_indentation(one: Wording, other: Wording, aligned: Aligned) -> bool:
    """Whether the lines nest alike. Tabs for spaces, or two spaces for four, change nothing."""
    starts = [(one.gaps[here], other.gaps[there]) for here, there in aligned]
    depths = {
        (_depth(gap), _depth(other_gap)) for gap, other_gap in starts if "\n" in gap and "\n" in other_gap
    }
    ordered = sorted(depths | {(0, 0)})
    return all(a[0] < b[0] and a[1] < b[1] for a, b in pairwise(ordered))


def _depth(gap: str) -> int:
    return len(gap.rpartition("\n")[2].expandtabs(4))
