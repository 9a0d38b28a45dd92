"""One turn's text as tokens, with the setting of each: prose, code, mathematics or a short quotation."""

import re
import unicodedata
from functools import cached_property
from itertools import accumulate
from typing import Literal

import regex

Setting = Literal["prose", "code", "maths", "quoted"]

# Not NFKC, which would make x² into x2.
_LOOKALIKES = str.maketrans(
    {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
    | dict.fromkeys("‘’", "'")
    | dict.fromkeys("“”„", '"')
    | dict.fromkeys("−–‐‑", "-")
    | dict.fromkeys("\u00a0\u2009\u202f\u3000", " ")
    | dict.fromkeys("\u200b\ufeff\u00ad", "")
    | {"…": "...", "。": "."}
)
_INLINE_MATHS = re.compile(r"(?<!\\)\\\((.{1,400}?)\\\)")
_DISPLAY_MATHS = re.compile(r"(?<!\\)\\\[(.{1,2000}?)\\\]", re.DOTALL)
_FRACTION = re.compile(r"\\[dt](frac)\b", re.IGNORECASE)

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
UNSPACED = regex.compile(f"[{_UNSPACED}]+")
_NUMBER = r"\d+(?:\.\d+|,\d{3}(?!\d))*"
_ASCII_TOKEN = re.compile(rf"([A-Za-z]+|{_NUMBER}|\S)")
_TOKEN = regex.compile(rf"([[\p{{L}}\p{{M}}]--[{_UNSPACED}]]+|{_NUMBER}|\S)", regex.V1)

_SETTINGS: dict[Setting, re.Pattern[str]] = {
    # A sentence in a comment or a docstring.
    "prose": re.compile(r"(?<![\w\\])[A-Z]?[a-z]*(?:,? [a-z]+){4,}(?![\w(])"),
    "quoted": re.compile(
        r"""(?<!["\w])"[^"\n]{1,40}"(?!")|(?<!\w)'[^'\n]{1,40}'(?![A-Za-z])"""
        r"""|「[^」]{1,20}」|"[^"\s]{1,20}\""""
    ),
    "maths": re.compile(r"\$\$.{1,2000}?\$\$|\$(?!\d[\d,.]*\s+[A-Za-z]{2})[^$]{1,400}\$(?!\d)", re.DOTALL),
    "code": re.compile(
        r"""```(?s:.*?)(?:```|\Z) | `[^`\n]+`
        | ^(?:\t|[ ]{2,}).+ (?=\n|(?<![.?])\Z)
        | ^[ \t]*(?:def|class|import|from|return|for|while|if|else|elif|function|var|let|const|echo)\b
            .*[:;=(){}].*
        | ^(?:\#include|>>>).* | ^.*[;{][ \t]*$ | ^[ \t]*[\w.\[\]]+[ ]*[-+*]?=.+
        | (?<![\w\\.])[A-Za-z_][\w.]{2,60}\([^()\n]{0,200}\) | (?<![\w\\])[A-Za-z]\w*_[A-Za-z]{2}\w*
        | \bhttps?://\S+ | (?<!\S)(?:--?[A-Za-z]|[~.]?/[A-Za-z])\S*""",
        re.MULTILINE | re.VERBOSE,
    ),
}


def folded(text: str) -> str:
    """The text without the differences that a keyboard, an editor or a LaTeX style makes."""
    has_code = "`" in text  # where a curly quote may be the very bug
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate({} if has_code else _LOOKALIKES)
    if "\\" in text and not has_code:
        text = _FRACTION.sub(r"\\\1", _DISPLAY_MATHS.sub(r"$$\1$$", _INLINE_MATHS.sub(r"$\1$", text)))
    return text.replace("\r\n", "\n").strip()


class Wording:
    def __init__(self, text: str) -> None:
        self.text = text
        self._pieces: list[str] = (_ASCII_TOKEN if text.isascii() else _TOKEN).split(text)
        self.tokens = self._pieces[1::2]
        self.gaps = self._pieces[::2]
        """The white space before each token, and after the last."""
        self.lowered = " ".join(self.tokens).casefold().split()

    @cached_property
    def _offsets(self) -> list[int]:
        return list(accumulate(map(len, self._pieces)))[::2]

    @cached_property
    def _settings(self) -> list[Setting]:
        settings: list[Setting] = ["prose"] * (len(self.text) + 1)
        for setting in ("code", "prose", "maths", "quoted"):
            if setting == "prose" and "code" not in settings:
                continue
            for found in _SETTINGS[setting].finditer(self.text):
                if setting != "maths" or settings[found.start()] == "prose":
                    settings[found.start() : found.end()] = [setting] * len(found[0])
        return settings

    def setting(self, token: int) -> Setting:
        return self._settings[self._offsets[token]]

    def gap_setting(self, token: int) -> Setting:
        """The setting of the space before a token: prose, unless both of its sides lie in something else."""
        setting = self.setting(token)
        return setting if self._settings[self._offsets[token] - 1] == setting else "prose"

    def before(self, token: int) -> str:
        return self.tokens[token - 1] if token else ""

    def is_a_given_name(self, token: int) -> bool:
        """Whether a word of code belongs to a name that a reply must use: a definition, a path, an option."""
        start, end = token, token + 1
        while start and not self.gaps[start]:
            start -= 1
        while end < len(self.tokens) and not self.gaps[end]:
            end += 1
        is_defined = self.before(start) in ("def", "class", "function", "fn", "func", "import", "from")
        return is_defined or self.tokens[start] in ("-", "`") or "/" in self.tokens[start:end]
