"""One turn's text as tokens, and which of them are prose."""

import re
import unicodedata
from functools import cached_property
from itertools import accumulate

import regex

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

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_NUMBER = r"\d+(?:\.\d+|,\d{3}(?!\d))*"
_ASCII_TOKEN = re.compile(rf"([A-Za-z]+|{_NUMBER}|\S)")
_TOKEN = regex.compile(rf"([[\p{{L}}\p{{M}}]--[{UNSPACED}]]+|{_NUMBER}|\S)", regex.V1)
_SPAN = re.compile(
    r"""(?P<verbatim> ```.*?(?:```|\Z) | `[^`\n]+` | 「[^」]{1,20}」 | "[^"\s]{1,20}"(?!")
        | (?<!["\w])"[^"\n]{1,40}"(?!") | (?<!\w)'[^'\n]{1,40}'(?![A-Za-z])
        | :[ ]+[A-Za-z ]{1,40}\Z  # a few words to work on
    ) | (?P<notation> \$\$.{1,2000}?\$\$ | \$(?!\d[\d,.]*\s+[A-Za-z]{2})[^$]{1,400}\$(?!\d)
        | \n(?=[ \ta-z])(?![^\n]*(?:[A-Za-z],?[ ]+[A-Za-z]*){4}[A-Za-z])[^\n]+  # a line that is no sentence
    )""",
    re.DOTALL | re.VERBOSE,
)
# Not a part of a name, a path, an option, a call or an assignment.
_FREE_WORD = re.compile(
    r"""(?:(?<![^\s"'*$¿¡])|(?<=[\w$]-)|(?<=\s\())\w+(?=[.,?!:)"'*]*(?:\s(?!\s*=)|$)|['-]\w)"""
)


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
        self.lowered = [token.casefold() for token in self.tokens]

    @cached_property
    def _offsets(self) -> list[int]:
        return list(accumulate(map(len, self._pieces)))[::2]

    @cached_property
    def _spans(self) -> list[str | None]:
        kinds: list[str | None] = [None] * len(self.text)
        for span in _SPAN.finditer(self.text):
            kinds[span.start() + 1 : span.end()] = [span.lastgroup] * (len(span[0]) - 1)
        return kinds

    @cached_property
    def clauses(self) -> int:
        """How many clauses end in a punctuation mark."""
        return len(re.findall(r"[,.?!;:](?!\S)", self.text))

    def span_of(self, token: int) -> str | None:
        """`verbatim` in backticks or a short quotation; `notation` in a formula or a line of code."""
        return self._spans[self._offsets[token]]

    def is_prose(self, token: int) -> bool:
        """Whether it is a word that stands free, outside every span."""
        word = _FREE_WORD.match(self.text, self._offsets[token])
        return bool(word and word[0] == self.tokens[token] and word[0].isalpha() and not self.span_of(token))

    def before(self, token: int) -> str:
        return self.tokens[token - 1] if token else ""
