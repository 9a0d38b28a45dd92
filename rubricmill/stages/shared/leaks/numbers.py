"""Tells a copy of an item from its twin: the same words with other numbers."""

import re
from collections.abc import Sequence

from rubricmill.core.number_words import VALUES

NUMBER_WORDS = {
    **{word: str(value) for word, value in VALUES.items()},
    **dict.fromkeys(["twice", "double", "half"], "2"),
    **dict.fromkeys(["thrice", "triple", "third", "thirds"], "3"),
    **dict.fromkeys(["quarter", "fourth", "fourths"], "4"),
    **dict.fromkeys(["fifth", "fifths"], "5"),
    "dozen": "12",
    "hundred": "100",
    "thousand": "1000",
}
_SERIES = {
    6: "sixth seventh eighth ninth tenth eleventh twelfth",
    5: "pentagon hexagon heptagon octagon nonagon decagon",
    4: "quartic quintic",
    2: "squared cubed",
}
IMPLIED_NUMBERS = {
    **NUMBER_WORDS,
    **{
        word: str(value)
        for first, words in _SERIES.items()
        for value, word in enumerate(words.split(), first)
    },
    "binary": "2",
    "octal": "8",
    "hexadecimal": "16",
    "doubled": "2",
    "tripled": "3",
    "origin": "0",
}
_TOKEN = re.compile(r"[a-z]+|[0-9]+")
_OPERATOR = re.compile(r"[-+*/^<>=]")


def numbers_in(text: str) -> list[str]:
    """The numbers of a normalised text in their order, whether in digits or in words."""
    tokens = _TOKEN.findall(text)
    return [NUMBER_WORDS.get(token, token) for token in tokens if token < "a" or token in NUMBER_WORDS]


def digits_in(text: str) -> list[str]:
    return re.findall(r"[0-9]+", text)


def operators_in(text: str) -> list[str]:
    return _OPERATOR.findall(text)


def agree(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether one list is the other with some numbers left out: text was added or cut, but none replaced."""
    shorter, longer = sorted((first, second), key=len)
    rest = iter(longer)
    return all(number in rest for number in shorter)
