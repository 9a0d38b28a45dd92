"""What is left of a response once its thinking is taken out."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from rubricmill.core.text import well_formed
from rubricmill.core.think_marks import ANSWER_OPENINGS, END_TOKENS, FAMILIES, ThinkMarks, mark_tokens

_FAMILY = {tag: marks for marks, family in FAMILIES.items() for tag in (*family.opening, *family.closing)}
_CLOSING = {tag for family in FAMILIES.values() for tag in family.closing}
_ANY_TAG = "|".join(map(re.escape, _FAMILY))
# Testing the first character alone halves the time that a long rollout takes.
_MAY_START = f"""(?=[`"'{re.escape("".join(sorted({tag[0] for tag in _FAMILY})))}])"""
# A tag between quotation marks or backticks is being spoken of, not used.
_TAG = re.compile(rf"""{_MAY_START}(?:(?P<quote>[`"'])(?P<quoted>{_ANY_TAG})(?P=quote)|{_ANY_TAG})""")

_BARE_TAG = re.compile(_ANY_TAG)
_BEFORE_ANSWER = (*sorted(_CLOSING), *ANSWER_OPENINGS, "<|message|>", "assistantfinal")

# gpt-oss writes in channels. Decoding that skips special tokens leaves their names glued to the text.
_CHANNEL = re.compile(r"\s*(?:<\|start\|>assistant)?<\|channel\|>")
_FINAL_CHANNEL = re.compile(r"<\|channel\|>final(?: ?<\|constrain\|> ?\w+)?<\|message\|>")
_BARE_ANALYSIS = re.compile(r"\s*(?:assistant)?analysis(?P<sentence>[A-Z][a-z'’]*[,:]? [\w$\\\"])?")
_CALL_CHANNEL = re.compile(r"(?:assistant|<\|channel\|>)(?:commentary)? (?=to=functions\.)")
_BARE_FINAL = re.compile(r"\s*(?:assistant)?final")
# All that such decoding leaves of Gemma 4's marks. Where the thinking ended is lost.
_BARE_THOUGHT = "thought\n"


def visible_text(response: str, thinking: bool = False, marks: ThinkMarks | None = None) -> str:
    """The text that a reader would see, or "" if a think block never closes.

    A chat template may open the block itself, so a first closing tag ends one in any case, and with
    `thinking` a response must have it. `marks`, where they are known, say what a response looks like
    once its special tokens are skipped.
    """
    response = _without_end_tokens(well_formed(response))
    if (final := _final_channel(response, marks)) is not None:
        response, thinking = final, False
    elif (marks == "gemma" or (thinking and marks is None)) and lost_its_marks(response):
        return response.removeprefix(_BARE_THOUGHT)
    kept: list[str] = []
    # Where it can be done without, no closing mark is asked for, since a trainer may have skipped it.
    start, inside, closed = 0, thinking and not (marks and FAMILIES[marks].always_opens), False
    for tag in _TAG.finditer(response):
        if tag["quote"] and not inside:
            continue
        if (tag["quoted"] or tag[0]) not in _CLOSING:
            if not inside and closed:
                kept.append(response[start : tag.start()])
            inside = True
        elif inside or not closed:
            start, inside, closed = tag.end(), False, True
    if inside:
        return ""
    text = "".join([*kept, response[start:]])
    for opening in ANSWER_OPENINGS:
        text = text.removeprefix(opening)
    # Leading spaces stay, since they may be the indentation of code.
    return text.lstrip("\r\n") if closed else text


def past_first_block(reply: str, *, may_be_open: bool) -> str:
    """For a reply that may speak of think marks, as a judge's does. "" if its block never closes.

    `may_be_open`: the chat template may have opened the block, so that only its end is seen.
    """
    if (final := _final_channel(reply, None)) is not None:
        return final
    opening = _BARE_TAG.match(reply)
    closings = (tag for tag in _BARE_TAG.finditer(reply) if tag[0] in _CLOSING)
    if opening and opening[0] not in _CLOSING:
        return next((reply[tag.end() :] for tag in closings if _FAMILY[tag[0]] == _FAMILY[opening[0]]), "")
    if not (may_be_open and (closing := next(closings, None))):
        return reply
    is_quoted = any(mark in reply[: closing.start()] for mark in FAMILIES[_FAMILY[closing[0]]].opening)
    return reply if is_quoted else reply[closing.end() :]


def cut_at_answer(response: str) -> tuple[str, str, str, str]:
    """The thinking, the last mark before the answer, the answer and its end tokens. Joined, they are all."""
    text = _without_end_tokens(response)
    ends = {mark: at + len(mark) for mark in _BEFORE_ANSWER if (at := text.rfind(mark)) >= 0}
    thinking, mark, answer = text.rpartition(max(ends, key=ends.__getitem__)) if ends else ("", "", text)
    return thinking, mark, answer, response[len(text) :]


def with_thinking(reasoning: str | None, content: str) -> str:
    """One text again, from the two fields into which a server or a trainer has parsed it."""
    return content if reasoning is None else f"<think>\n{reasoning.strip()}\n</think>\n\n{content}"


def lost_its_marks(response: str) -> bool:
    """Whether it opens as Gemma 4's thinking does once special tokens are skipped."""
    return response.startswith(_BARE_THOUGHT) and not _TAG.search(response)


@dataclass(frozen=True)
class ThinkBlock:
    marks: ThinkMarks
    opened: bool
    """By the response. Otherwise it was by the chat template."""
    closed: bool


def think_block(response: str) -> ThinkBlock | None:
    """The block with which a response begins."""
    if (final := _final_channel(response, None)) is not None:
        return ThinkBlock("harmony", opened=True, closed=bool(final))
    if lost_its_marks(response):
        return ThinkBlock("gemma", opened=True, closed=True)
    tags = [tag for tag in _TAG.finditer(response) if not tag["quote"]]
    if not tags:
        return None
    first = tags[0]
    opened = first[0] not in _CLOSING
    if opened and response[: first.start()].strip():
        return None
    return ThinkBlock(_FAMILY[first[0]], opened, closed=any(tag[0] in _CLOSING for tag in tags))


def decoded(tokenizer: Any, tokens: Iterable[int]) -> str:
    """With a tokenizer of transformers. Special tokens are skipped, but for those of thinking and calls."""
    skipped = _skipped_tokens(tokenizer)
    kept = [token for token in map(int, tokens) if token not in skipped]
    return str(tokenizer.decode(kept, skip_special_tokens=False, clean_up_tokenization_spaces=False))


@lru_cache(maxsize=4)
def _skipped_tokens(tokenizer: Any) -> frozenset[int]:
    names = {number: token.content for number, token in tokenizer.added_tokens_decoder.items()}
    special = {number for number, token in tokenizer.added_tokens_decoder.items() if token.special}
    marks = mark_tokens(set(names.values()))
    return frozenset(each for each in special | {*tokenizer.all_special_ids} if names.get(each) not in marks)


def _without_end_tokens(response: str) -> str:
    end, struck_from = len(response), response.rfind("<s>")
    while (tail := response[max(end - 64, 0) : end]).rstrip().endswith(END_TOKENS):
        token = next(token for token in END_TOKENS if tail.rstrip().endswith(token))
        # In HTML it ends a text that is struck out.
        if token == "</s>" and struck_from > response.rfind("</s>", 0, end - len(token)):
            break
        end -= len(tail) - tail.rindex(token)
    return response[:end]


def _final_channel(response: str, marks: ThinkMarks | None) -> str | None:
    """None if the response is not in channels, and "" if it reaches neither the final one nor a call."""
    if _CHANNEL.match(response):
        final = _FINAL_CHANNEL.search(response) or _CALL_CHANNEL.search(response)
        return response[final.end() :] if final else ""
    if opening := _BARE_ANALYSIS.match(response):
        _, reached, text = response.partition("assistantfinal")
        if not reached and (call := _CALL_CHANNEL.search(response)):
            return response[call.end() :]
        if reached or opening["sentence"] or marks == "harmony":
            return text
    if marks == "harmony" and (final := _BARE_FINAL.match(response)):
        return response[final.end() :]
    return None
