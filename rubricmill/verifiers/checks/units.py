"""The words, sentences and list items of a text. Every pattern here runs in linear time."""

import re

# Chinese and Japanese put no spaces between words, and are counted by the character.
_UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff"
_ITEM = re.compile(r"^[ \t]*+(?:[-*+•]|\d{1,4}[.)])[ \t]++\S", re.MULTILINE)
_SENTENCE_END = re.compile(r"""(?<![.!?])[.!?]++["'”’)\]*_]*+(?=\s|$)|[。！？।؟]++["”」』）]*+""")
_ABBREVIATION = re.compile(
    r"mr|mrs|ms|dr|prof|st|mt|jr|sr|vs|inc|ltd|co|corp|gen|sen|rep|gov|col|lt|capt|sgt|rev|ave|fig|approx"
    r"|dept|jan|feb|aug|sept|oct|nov|dec|ph\.d|(?:[^\W\d_]\.)*[^\W\d_]"
)


def count_words(text: str) -> int:
    """Runs of letters and digits, as IFEval has it: "don't" is two."""
    import regex

    # Unlike those of `re`, its word characters include the vowel signs of Indic scripts.
    return len(regex.findall(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+", text))


def count_items(text: str) -> int:
    return len(_ITEM.findall(text))


def count_sentences(text: str) -> int:
    count = start = 0
    for end in _SENTENCE_END.finditer(text):
        if _ends_sentence(
            text[max(0, end.start() - 20) : end.start()], end[0], text[end.end() : end.end() + 9]
        ):
            count += _has_words(text[start : end.start()])
            start = end.end()
    return count + _has_words(text[start:])


def _has_words(text: str) -> bool:
    return any(character.isalnum() for character in text)


def _ends_sentence(before: str, mark: str, after: str) -> bool:
    if mark.startswith(".."):
        return after.lstrip()[:1].isupper()
    if mark != "." or after.startswith("\n") or not before[-1:].strip():
        return True
    word = before.split()[-1].lstrip("\"'“(*_[").lower()
    if word.isdigit():
        # The number of a list item is no sentence.
        return bool(("\n" + before).rpartition("\n")[2].strip(" \t*#").removesuffix(word))
    return not _ABBREVIATION.fullmatch(word)
