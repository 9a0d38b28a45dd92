"""Multiple choice: which options a final statement picks."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from rubricmill.verifiers.answers.final import DOUBT, Statement
from rubricmill.verifiers.answers.numbers import read_quantity
from rubricmill.verifiers.answers.text import offers_alternative, same_text, unwrapped

# Chinese, Japanese and Korean run on after a letter without a space.
_LETTER = r"(?:(?i:option|choice|letter)s? |选项)?[(\[]?([A-Z])(?![^\W\u3040-\ud7af]|['’+#])[)\]]?"
_JOINT = r"\s*(?:[,/&;，、和与或と]者?|\band\b|\bor\b|\s)[\s,]*(?:(?:and|or) )?"
_LEADING_LETTERS = re.compile(rf"{_LETTER}(?:{_JOINT}{_LETTER})*")
# In a sentence, a capital is an option only when it is dressed or introduced as one.
_NAMED_LETTER = re.compile(
    r"\(([A-J])\)|(?<![\w(])([A-J])\)|(?i:\b(?:option|choice|choose|pick|select|with|is|it's|be|or|and|maybe"
    r"|perhaps|possibly|(?:so|thus|hence|therefore),?(?= [A-J]\W*$)))"
    r" ([A-HJ]|I(?! [a-z]))(?![\w'’])|^([A-J]) is (?:the )?(?:correct|right|best)"
)


def letters_of(answer: str, choices: Sequence[str] = ()) -> frozenset[str]:
    """The options that a short answer names: by letter, or else by their text."""
    text = re.sub(r"""\A["'“‘](\w)\.?["'”’]\Z""", r"\1", unwrapped(answer).rstrip(".").strip())
    text = re.sub(r"\A(?i:option|choice) (?=[a-z]\Z)", "", text)
    letters = frozenset(re.findall(_LETTER, text.upper() if len(text.strip("()[]")) == 1 else text))
    only_letters = _LEADING_LETTERS.fullmatch(text) or re.fullmatch(r"\(?[a-z]\)?", text)
    if only_letters and not DOUBT.search(text) and letters <= set(ascii_uppercase[: len(choices) or None]):
        return letters
    named = [
        letter for letter, option in zip(ascii_uppercase, choices, strict=False) if _is_option(option, text)
    ]
    if not named and (labelled := re.fullmatch(r"\(?([A-Za-z])[).:]\s*(.+)", text)):
        options = dict(zip(ascii_uppercase, choices, strict=False))
        letter = labelled[1].upper()
        named = [letter] if letter in options and _is_option(options[letter], labelled[2]) else []
    return frozenset(named if len(named) == 1 else ())


def _is_option(option: str, text: str) -> bool:
    expected, given = read_quantity(option), read_quantity(text)
    if expected and given:
        return expected.value == given.value and (
            same_text(option, text) or not re.search("[a-z] *$", option)
        )
    # In maths the punctuation is the meaning.
    if re.search(r"[\\^=+<>]|\d", option):
        return unwrapped(option).rstrip(".").replace(" ", "").lower() == text.replace(" ", "").lower()
    return same_text(option, text)


def chosen_letters(statement: Statement, choices: Sequence[str]) -> frozenset[str]:
    """The options picked. A hedge picks none."""
    if offers_alternative(statement):
        return frozenset()
    if statement.form == "prose":
        return _in_prose(statement, choices)
    picks = [_picked(part, choices) for part in statement.parts]
    return frozenset().union(*picks) if all(picks) else frozenset()


def _named(text: str) -> frozenset[str]:
    return frozenset("".join(groups) for groups in _NAMED_LETTER.findall(text))


def _picked(part: str, choices: Sequence[str]) -> frozenset[str]:
    """The options with which a text opens: "B", "(B) Paris", "B, because A is too small"."""
    if letters := letters_of(part, choices):
        return letters
    # Several options may be run together, in order: "AC".
    if (run := unwrapped(part).rstrip(".")) and re.fullmatch("A?B?C?D?E?", run):
        return frozenset(run)
    text = re.sub(r"^\(?([a-j])\)", lambda found: found[0].upper(), unwrapped(part))
    text = re.sub(r"^(?:clearly|definitely|therefore|thus|probably|most likely)[ ,]+", "", text)
    leading = _LEADING_LETTERS.match(text)
    if not leading or DOUBT.search(leading[0]):
        return frozenset()
    letters, rest = frozenset(re.findall(_LETTER, leading[0])), text[leading.end() :]
    if text[0] == "(" and leading[0].endswith((") A", ") I")):
        letters = frozenset(text[1])
    # "A large dog" and "I think" open with words.
    if leading[0] in ("A", "I") and re.match(r" (?!because|since|as\b|is\b|which)[a-z]", rest):
        return frozenset()
    own = [option for letter, option in zip(ascii_uppercase, choices, strict=False) if letter in letters]
    if any(_is_option(option, rest.strip(" .:-–")) for option in own):
        return letters
    # Another option may be discussed afterwards, but not offered, nor listed as this one was.
    offered = re.findall(rf"(?:{DOUBT.pattern})[ ,]+(?:it is |it's )?{_LETTER}", rest, re.IGNORECASE)
    offered += re.findall(rf"{_LETTER} (?:is also|could also|too|as well)", rest)
    if not re.search(r"\b(?:not|because|since|wrong|incorrect|while|whereas|unlike)\b|n't", rest):
        offered += re.findall(r"(?<!ption )(?<![\w(])\(?([A-J])(?:[):]|\. +\S|(?<![a-z] .)\.)", rest)
    return frozenset() if {letter for letter in offered if letter.isupper()} - letters else letters


def _in_prose(statement: Statement, choices: Sequence[str]) -> frozenset[str]:
    """With no marker, the pick must open or close the response, and the options must not just be listed."""
    lines = [unwrapped(line) for line in statement.text.split("\n") if line.strip()]
    labelled = {found[1] for line in lines if (found := re.match(r"(?:- )?\(?([A-J])(?:[).:]|$)", line))}
    last = unwrapped(statement.parts[0])
    denied = re.search(r"\b(?:not|wrong|incorrect)\b|n't", last)
    named = frozenset() if denied or re.match(r"(?:- )?\(?[A-J][).:]", last) else _named(last)
    if named:
        sole = (
            len(named) == 1
            and not DOUBT.search(last)
            and len(set(re.findall(r"\b[B-HJ]\b", last)) | named) == 1
        )
        return named if sole else frozenset()
    if len(labelled) > 1:
        # The options were gone through one by one, so only a bare letter after them is a pick.
        return letters_of(lines[-1]) if sum(bool(letters_of(line)) for line in lines) == 1 else frozenset()
    for line in (lines[-1], lines[0], last):
        if letters := letters_of(line, choices):
            return letters
        if re.match(r"\(?[A-Ja-j][).:,]|[A-J] (?:[-–]|because)", line) and (
            letters := _picked(line, choices)
        ):
            return letters
    return (
        frozenset()
        if denied
        else letters_of(re.split(r"\bis\b", last)[-1], choices)
        if choices
        else frozenset()
    )
