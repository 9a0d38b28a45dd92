"""The language of a prompt."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from rubricmill.core.errors import InputError

# Code, formulas and addresses are in no language, and mislead the identifier.
_NO_LANGUAGE = re.compile(
    r"```.*?(?:```|\Z)|\[asy\].*?(?:\[/asy\]|\Z)|\\\[.{0,600}?\\\]|\\begin\{.{0,800}?\\end\{\w+"
    r"|\$\$.{1,600}?\$\$|\$[^$\s](?:[^$]{0,300}[^$\s])?\$(?!\d)"
    r"|https?://\S+|\\[A-Za-z]+|[\d_=+*/^<>{}()\[\]|$#]+",
    re.DOTALL,
)
_LOOKED_AT_CHARACTERS = 2000
_FEWEST_CHARACTERS = 4
_FEWEST_ASCII_CHARACTERS = 24
_BENEFIT_OF_DOUBT = 0.02


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def require_known(languages: Sequence[str]) -> None:
    for language in languages:
        if language not in _identifier().labels:
            known = ", ".join(sorted(_identifier().labels))
            raise InputError(
                f"filters.languages: `{language}` is no known language code. Use some of: {known}."
            )


def other_language(text: str, wanted: Sequence[str]) -> str | None:
    """The text's language, where it is clearly none of those wanted. Too few words to tell are let in."""
    words = " ".join(
        word
        for word in _NO_LANGUAGE.sub(" ", text[:_LOOKED_AT_CHARACTERS]).split()
        if sum(map(str.isalpha, word)) > 1
    )
    if len(words) < (_FEWEST_ASCII_CHARACTERS if words.isascii() else _FEWEST_CHARACTERS):
        return None
    ranked = _identifier().rank(words)
    chance = sum(probability for language, probability in ranked if language in wanted)
    return None if chance >= _BENEFIT_OF_DOUBT or ranked[0][0] == "zxx" else str(ranked[0][0])
