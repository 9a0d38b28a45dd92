"""Whether a place in which two texts differ is a typo, given what stands around it."""

import re
from dataclasses import dataclass

import regex

from rubricmill.deduplicate import spelling
from rubricmill.deduplicate.wording import UNSPACED, Wording

_ABOUT_SPELLING = re.compile(
    r"\b(?:mis)?spel(?:l|t\b)|\btypos?\b|proofread|grammat?|anagram|unscramble|letters? (?:are |is )?(?:there )?in\b"
    r"|how many (?:letters|characters|vowels|\W?\w\W?s\b)|ortogra|orthogra|rechtschreib|орфогра|опечатк"
    r"|错别字|錯別字|拼写|誤字|สะกด",
    re.IGNORECASE,
)
_ABOUT_A_BUG = re.compile(
    r"error|\bbugs?\b|debug|\bfix|wrong|\bfail|compile|\bwork\b|\bwhy\b|what (?:does|will)", re.I
)
_ABOUT_STRINGS = re.compile(r"string|sequence|revers|cipher|decod|encod|palindrom|\bwords?\b|letter", re.I)
_NUMERAL = regex.compile(r"[\p{N}〇零一二两兩三四五六七八九十百千万萬亿億半甲乙丙丁]")
_HAN = regex.compile(r"\p{Han}")
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_CONTEXT = 4
_FEWEST_TOKENS_FOR_UNLISTED = 12
_FEWEST_UNSPACED_CHARACTERS = 20


@dataclass(frozen=True)
class Typo:
    known: str
    copy: str
    copy_is_wrong: bool
    """False also where it is not known which of the two is."""


def typo_between(one: Wording, here: range, other: Wording, there: range) -> Typo | None:
    """`here` and `there` are the tokens that differ."""
    pieces, other_pieces = one.lowered[here.start : here.stop], other.lowered[there.start : there.stop]
    if UNSPACED.fullmatch("".join(pieces + other_pieces)):
        found = _in_unspaced_text(one, here, other, there)
    elif not all(regex.fullmatch(r"[\p{L}\p{M}]+", piece) for piece in pieces + other_pieces):
        return None
    elif len(pieces) == len(other_pieces) == 1:
        found = _in_word(one, here.start, other, there.start)
    elif sorted((len(pieces), len(other_pieces))) == [1, 2] and "".join(pieces) == "".join(other_pieces):
        misplaced = spelling.misplaces_space(
            max(pieces, other_pieces, key=len), spelling.language_of(one.lowered)
        )
        found = Typo(" ".join(pieces), " ".join(other_pieces), False) if misplaced else None
    else:
        return None
    return found if found and _may_hold_a_typo(one, here.start if here else here.start - 1) else None


def _may_hold_a_typo(wording: Wording, token: int) -> bool:
    setting = wording.setting(token)
    if setting == "quoted" or _ABOUT_SPELLING.search(wording.text):
        return False
    return setting != "code" or (wording.stands_alone(token) and not _ABOUT_A_BUG.search(wording.text))


def _in_word(one: Wording, here: int, other: Wording, there: int) -> Typo | None:
    word, other_word = one.lowered[here], other.lowered[there]
    if spelling.slip_between(word, other_word) is None:
        return None
    # Capitals amid small letters mark a name that is spelt on purpose: an acronym, a gene, a polygon.
    if any(
        not text.text.isupper() and not text.tokens[at][2:].islower() and text.tokens[at][2:].isupper()
        for text, at in ((one, here), (other, there))
    ):
        return None
    language = spelling.language_of(one.lowered)
    for wrong, right, text in ((other_word, word, other), (word, other_word, one)):
        if text.lowered.count(wrong) > 1:
            continue
        # A name that the prompt goes on to spell the other way.
        outvoted = right in text.lowered and len(right) > 3 and spelling.frequency(wrong, language) == 0
        if spelling.misspells(wrong, right, language) or (outvoted and one.setting(here) == "prose"):
            return Typo(word, other_word, text is other)
    in_context = len(one.tokens) >= _FEWEST_TOKENS_FOR_UNLISTED and not _ABOUT_STRINGS.search(one.text)
    is_command = one.before(here) == "\\"
    if spelling.garbles(word, other_word, language) and (
        is_command or (in_context and one.setting(here) == "prose")
    ):
        return Typo(word, other_word, False)
    return None


def _in_unspaced_text(one: Wording, here: range, other: Wording, there: range) -> Typo | None:
    """Any other character is another word there, so only a swap or a doubling can be a typo."""
    changed = "".join(one.tokens[here.start : here.stop] + other.tokens[there.start : there.stop])
    if _NUMERAL.search(changed) or len(one.text) < _FEWEST_UNSPACED_CHARACTERS:
        return None
    around, other_around = (
        "".join(text.tokens[max(at.start - _CONTEXT, 0) : at.stop + _CONTEXT])
        for text, at in ((one, here), (other, there))
    )
    slip = spelling.slip_between(around, other_around)
    if slip not in ("swap", "double"):
        return None
    if not _HAN.search(around) and not _KANA.search(around):
        return Typo(around, other_around, False)  # an alphabet, in which such a slip seldom spells a word
    language = "ja" if _KANA.search(one.text) else "zh"
    if slip == "double":
        shorter, longer = sorted((around, other_around), key=len)
        is_typo = spelling.breaks_a_word(longer, shorter, language)
        return Typo(around, other_around, longer is other_around) if is_typo else None
    for wrong, right in ((other_around, around), (around, other_around)):
        if spelling.breaks_a_word(wrong, right, language):
            return Typo(around, other_around, wrong is other_around)
    return None
