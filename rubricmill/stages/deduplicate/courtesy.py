"""Greetings, thanks and requests for help: words around a prompt that ask nothing of the reply."""

from collections.abc import Iterator

import regex

from rubricmill.stages.deduplicate.polite_words import (
    BARE,
    CUES,
    HELLOS,
    MANNERS,
    REQUESTS,
    TOPICS,
    VOCABULARY,
)

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
_WORD = regex.compile(
    rf"\L<unspaced>|{_UNSPACED}|\L<compounds>\b|[[\w']--{_UNSPACED}\ufe0f]+",
    regex.V1,
    unspaced=[phrase for phrase in VOCABULARY if regex.match(_UNSPACED, phrase)],
    compounds=[phrase for phrase in VOCABULARY if " " in phrase],
)
_SEPARATOR = regex.compile(r"(?:[:;]-?\)|[\s.,!?:;…。、¡¿،؟।~\ufe0f\p{Emoji_Presentation}]|-+(?=\s|$)|—)*")
_REACH = 300
_FEWEST_WORDS_AFTER_REQUEST = 8


def _words(text: str) -> Iterator[tuple[str, int, int]]:
    for found in _WORD.finditer(text):
        yield found[0], found.start(), found.end()


def _lowered(text: str) -> str:
    """In lower case, with every character where it was."""
    return text.replace("İ", "i").lower()


def openings(text: str) -> list[int]:
    """The places where the prompt proper may begin: 0, and the end of each polite clause at the start."""
    head, cuts = _lowered(text[:_REACH]), [0]
    clause: list[str] = []
    is_long = head.count(" ") > _FEWEST_WORDS_AFTER_REQUEST  # "Can you swim?" is no request
    reached = _SEPARATOR.match(head).end()
    for word, start, end in _words(head):
        is_name = len(clause) == 1 and clause[0] in HELLOS and word.isalpha()
        if start != reached or not (word in VOCABULARY or is_name):
            break
        clause.append(word)
        reached = _SEPARATOR.match(head, end).end()
        if head[end:reached].strip(" \t"):
            if not _is_polite(clause) and not (len(cuts) > 1 and _is_small_talk(clause)):
                break
            cuts.append(reached)
            clause = []
        elif word not in VOCABULARY:
            break
        elif word in BARE or (word in REQUESTS and is_long) or (clause == ["but"] and len(cuts) > 1):
            cuts.append(reached)
    return [cut for cut in cuts if cut < len(text)] or [0]


def closings(text: str) -> list[int]:
    """The places where it may end: the end, and the start of each polite clause at the end."""
    offset = max(len(text) - _REACH, 0)
    tail, cuts = _lowered(text[offset:]), [len(text)]
    words = list(_words(tail))
    clause: list[str] = []
    reached = len(tail)
    while words:
        word, start, end = words.pop()
        if word not in VOCABULARY or not _SEPARATOR.fullmatch(tail, end, reached):
            break
        clause.append(word)
        reached = start
        ends_clause = bool(words and tail[words[-1][2] : start].strip(" \t"))
        # One last word may be the text to work on, unless it is a label such as "Answer:".
        is_label_or_phrase = len(clause) > 1 or " " in word or tail[end:].startswith(":")
        if word in BARE or (ends_clause and is_label_or_phrase and _is_polite(clause)):
            cuts.append(offset + start)
        if ends_clause:
            if not _is_small_talk(clause):
                break
            clause = []
    return [cut for cut in cuts if cut > 0] or [len(text)]


def names_someone(greeting: str) -> bool:
    return any(word not in VOCABULARY for word, _, _ in _words(_lowered(greeting)))


def _is_polite(clause: list[str]) -> bool:
    if len(clause) == 1 and clause[0] in TOPICS:
        return False
    return any(word in BARE or word in CUES for word in clause) and _is_small_talk(clause)


def _is_small_talk(clause: list[str]) -> bool:
    """False of "a quick answer" and "be kind", which ask something, and of the "A" that labels an option."""
    words = set(clause)
    if words & {"answer", "solution", "be"} and words & MANNERS:
        return False
    return clause not in (["a"], ["i"])
