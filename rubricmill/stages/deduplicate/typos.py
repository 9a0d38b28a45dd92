"""Whether a place in which two texts differ is a typo, given what stands around it."""

import re
from dataclasses import dataclass

import regex

from rubricmill.stages.deduplicate import spelling
from rubricmill.stages.deduplicate.wording import UNSPACED, Wording

_ABOUT_SPELLING = re.compile(
    r"\b(?:mis)?spel(?:l|led|ling|lings|t)\b|\btypos?\b|proofread|grammat?|anagram|unscramble"
    r"|letters? (?:(?:are|is) (?:there )?in|in the (?:word|name|string))"
    r"|(?:characters|vowels|consonants) (?:are|in)"
    r"|how many \W?\w\W?s\b|ortogra|orthogra|rechtschreib|орфогра|опечатк|错别字|錯別字|拼写|誤字|สะกด",
    re.IGNORECASE,
)
_ABOUT_A_BUG = re.compile(
    r"error|\bbugs?\b|debug|\bfix|wrong|\bfail|compile|\bwork\b|\bwhy\b|what (?:does|will)|output of|review",
    re.I,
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
    if _ABOUT_SPELLING.search(wording.text):
        return False
    if setting == "quoted":
        in_phrase = bool(wording.gaps[token] or wording.gaps[token + 1])
        return in_phrase and not _ABOUT_STRINGS.search(wording.text) and not _ABOUT_A_BUG.search(wording.text)
    return setting != "code" or not (wording.is_a_given_name(token) or _ABOUT_A_BUG.search(wording.text))


def _in_word(one: Wording, here: int, other: Wording, there: int) -> Typo | None:
    word, other_word = one.lowered[here], other.lowered[there]
    if (slip := spelling.slip_between(word, other_word)) is None:
        return None
    shortest, is_slight = min(len(word), len(other_word)), slip in ("swap", "double")
    is_environment = one.tokens[here - 2 : here] in (["begin", "{"], ["end", "{"])
    is_command = is_environment or one.before(here) == "\\"
    in_formula = is_command or one.setting(here) == "maths"
    if in_formula and shortest < 4 + (slip == "double"):
        return None  # int and iint, leq and geq
    if is_command and slip != "swap" and word[0] != other_word[0]:
        return None  # pmatrix and vmatrix
    language = spelling.language_of(one.lowered)
    # Capitals amid small letters mark a name that is spelt on purpose: an acronym, a gene, a polygon.
    is_acronym = any(
        text.tokens[at].isupper() and not text.text.isupper() for text, at in ((one, here), (other, there))
    )
    if is_acronym and (
        shortest < 5 or max(spelling.frequency(each, language) for each in (word, other_word)) < 4
    ):
        return None

    for wrong, right, text in ((other_word, word, other), (word, other_word, one)):
        if text.lowered.count(wrong) > 1:
            continue
        # A name that the prompt goes on to spell the other way.
        outvoted = right in text.lowered and shortest > 3 and (is_environment or not in_formula)
        is_unknown = spelling.frequency(wrong, language) <= (3 if is_slight else 0)
        if spelling.misspells(wrong, right, language) or (
            outvoted and is_unknown and spelling.is_plain(wrong, right)
        ):
            return Typo(word, other_word, text is other)
    in_context = len(one.tokens) >= _FEWEST_TOKENS_FOR_UNLISTED and not _ABOUT_STRINGS.search(one.text)
    is_name = in_context and not in_formula
    if (is_command or is_name) and spelling.garbles(word, other_word, language):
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
        is_typo = spelling.reads_better_by(shorter, longer, language) >= 1 and changed not in "不没沒无非曾外"
        return Typo(around, other_around, longer is other_around) if is_typo else None
    for wrong, right in ((other_around, around), (around, other_around)):
        if spelling.reads_better_by(right, wrong, language) >= 2.5:  # the swap broke a word
            return Typo(around, other_around, wrong is other_around)
    return None
