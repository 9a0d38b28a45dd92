"""Where a response states its final answer."""

import re
from dataclasses import dataclass
from typing import Literal

# Only the end is read, which bounds the cost of every pattern in this package.
_READ_CHARACTERS = 20_000
_LONGEST_ANSWER = 1_000
_CONTEXT = 200

_BOX = re.compile(r"\\(?:boxed|fbox|framebox)(?:\s{0,3}\{| ([^\s$]{1,40}))|<answer>")
_MARKER = re.compile(
    r"(?:\b(?:(?:final_)?answer|antwort|respuesta|réponse|resposta|risposta|ответ)"
    r"(?: to [^.:\n]{1,60}?| (?:correcta|correcte|corret+a|finale?))?|答案|答え|答|正解|정답)"
    r'[*_ "]{0,4}'
    r"(?:(?:is|are|would be|will be|should be|must be|ist|lautet|es|est|è|é)\b[*_ ]{0,4}:?"
    r"|[:：=]|[是为は은][:：]?)"
    r"|\b(?:correct|right|best) (?:option|choice)(?: is\b:?|\**:)|故选[:：]?|^#{1,4} \**(?:final )?answer\**$"
    r"|^[ \t]{0,8}####(?= ?[-$\d][^\n ]*(?: \w+)? *$)|(?<=[^\n#])####|^(?-i:A):(?=[^\n]*\s*\Z)",
    re.IGNORECASE | re.MULTILINE,
)
_SENTENCE_BREAK = re.compile(
    r"\n|(?<=[^A-Z.][.!?])(?<!\b[A-Z][a-z]\.)(?<!Mrs\.)(?<!Prof\.)(?<! v\.) +(?=[A-Z])|(?<=。)"
)
_DISPLAY = re.compile(r"\\\[.{1,1000}?\\\]|\$\$.{1,1000}?\$\$", re.DOTALL)
# A model's special tokens, and Markdown's quotation mark.
_DRESSING = re.compile(r"<[|｜][\w▁]{1,30}[|｜]>|</s>|<end_of_turn>|<eos>|^> ", re.MULTILINE)
_HTML = re.compile(r"<(b|strong|em|p)>([^<]*)</\1>")
_BARE_LINE = re.compile(r"\n[-*•] (\w[\w.]*(?<!\.)(?: \w+)?)(?=\n|\Z)")

DOUBT = re.compile(
    r"\b(?:or|maybe|perhaps|possibly|alternatively|otherwise|(?:could|might|may)(?: also| well)? be)\b"
    r"|\b(?:oder|ou|oppure|или)\b|(?<= )(?-i:o)(?= )|或者?|または|또는",
    re.IGNORECASE,
)
_CORRECTION = re.compile(
    r"\b(?:wait|actually|mistake|wrong|incorrect|error|rather|oops|correction|so|thus|therefore|hence|then)\b",
    re.IGNORECASE,
)
# What may stand between two answers that are offered side by side.
_FILLER = re.compile(
    r"\n *\d[.)] |"
    r"\\[a-zA-Z]+|\b(?:and|also|the|final|answer|is|it|units?|dollars)\b|\b[a-zA-Z](?:_\{?\d\}?)?\s*=|[\W_]",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Statement:
    parts: list[str]
    """What is offered as the answer. Boxes that stand side by side give several parts."""
    form: Literal["boxed", "marked", "prose"]
    """In a box; after words like "the answer is"; or merely the last sentence."""
    before: str = ""
    after: str = ""
    """The text on either side, in which a hedge may stand."""
    text: str = ""
    """All that was read."""
    listed: tuple[str, ...] = ()
    """The boxes' contents with their repeats, which `parts` leaves out."""


@dataclass(frozen=True)
class _Box:
    start: int
    end: int
    content: str | None
    """None where the box never closes."""


def final_statement(response: str) -> Statement | None:
    text = response.rstrip()[-_READ_CHARACTERS:].replace("（", "(").replace("）", ")")
    text = _HTML.sub(r"\2", _DRESSING.sub("", text)).strip()
    if not text:
        return None
    boxes = _boxes(text)
    marker = _last_marker(text, boxes[-1].end if boxes else 0)
    if boxes and not (marker and _overrides_box(text, marker)):
        return _boxed(text, boxes)
    if marker:
        return _marked(text, marker)
    joined = _DISPLAY.sub(lambda shown: " ".join(shown[0].split()), text[-4 * _LONGEST_ANSWER :])
    *earlier, last = [part for part in _SENTENCE_BREAK.split(joined) if part.strip()]
    return Statement([last[-_LONGEST_ANSWER:]], "prose", "\n".join(earlier)[-_CONTEXT:], "", text)


def announced(text: str) -> str | None:
    """What the text boxes or marks as its answer. None if it does neither."""
    statement = final_statement(text)
    if statement is None or statement.form == "prose":
        return None
    return ", ".join(statement.parts).strip().removesuffix(".")


def _marked(text: str, marker: re.Match[str]) -> Statement:
    rest = re.sub(r"\A(?:\n[-*•] |[\s:]|\*\*(?=\s))+", "", text[marker.end() :])
    shown = _DISPLAY.match(rest)
    first = shown[0] if shown else _SENTENCE_BREAK.split(rest, maxsplit=1)[0]
    in_json = re.match(r'"([^"]*)"|[^,}]*', first) if '"' in marker[0] else None
    parts = [(in_json[1] or in_json[0] if in_json else first)[:_LONGEST_ANSWER]]
    before = text[max(0, marker.start() - _CONTEXT) : marker.start()]
    # "Answer: 5" straight after "Answer: 4", with no word of correction, offers both.
    _, repeated, earlier = before.rpartition(marker[0])
    earlier = re.sub(r"(?i)(?:the|my)? ?(?:final)? *$", "", earlier).strip(" \n*")
    if repeated and len(earlier.split()) == 1:
        parts.append(earlier)
    # So does the next item of a list of bare values.
    following = _BARE_LINE.match(rest, len(first))
    if following and len(following[1].split()) == len(first.split()):
        parts.append(following[1])
    return Statement(parts, "marked", before, rest[len(first) :][:_CONTEXT], text)


def _last_marker(text: str, start: int) -> re.Match[str] | None:
    """The last one that announces something. "This answer is helpful" and "if the answer is 4" do not."""
    for marker in reversed(list(_MARKER.finditer(text, start))):
        rest = text[marker.end() : marker.end() + 40]
        remark = re.match(
            r"\s*(?:indeed )?(?:correct|right|helpful|clear|reasonable|consistent|verified|based|derived"
            r"|obtained|supported|wrong|incorrect)\b",
            rest,
        )
        lead = text[max(0, marker.start() - 80) : marker.start()].lower()
        supposed = re.search(r"\b(?:if the|wrong|incorrect) $", lead) or (
            "would be" in marker[0] and re.search(r"\b(?:if|without)\b[^.\n]*$", lead)
        )
        if (
            rest.strip(" \n*:.")
            and not supposed
            and not (remark and marker[0].rstrip().endswith(("is", "are")))
        ):
            return marker
    return None


def _overrides_box(text: str, marker: re.Match[str]) -> bool:
    """Whether words after the last box give a new final answer, rather than a remark on the box."""
    lead = text[max(0, marker.start() - 40) : marker.start()].lower()
    if re.search(r"check|verif|confirm", lead):
        return False
    stated = re.match(r"[\s*:]*(?:[-$\d(]|\\[(\[df]|[A-J]\b(?! [a-z]))", text[marker.end() :])
    return bool(stated or (re.search(r"(?:final|correct|real|actual) $", lead) and marker[0].endswith(":")))


def _boxes(text: str) -> list[_Box]:
    boxes: list[_Box] = []
    position = 0
    while opening := _BOX.search(text, position):
        if opening[1]:
            box = _Box(opening.start(), opening.end(), opening[1].rstrip(".,"))
        elif opening[0] == "<answer>":
            content, closing, _ = text[opening.end() : opening.end() + _LONGEST_ANSWER].partition("</answer>")
            end = opening.end() + len(content) + len(closing)
            if not closing or _BOX.search(content) or _MARKER.search(content):
                position = opening.end()
                continue
            box = _Box(opening.start(), end, content)
        else:
            box = _braced(text, opening)
        position = box.end
        # An empty box is the instruction, repeated.
        if box.content is None or box.content.strip():
            boxes.append(box)
    return boxes


def _braced(text: str, opening: re.Match[str]) -> _Box:
    depth = 1
    window = text[opening.end() : opening.end() + _LONGEST_ANSWER]
    for brace in re.finditer(r"\\.|[{}]", window):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            content = window[: brace.start()]
            if (
                _BOX.match(content.strip())
                and content.count("\\boxed") == 1
                and content.strip().endswith("}")
            ):
                content = content.strip().partition("{")[2][:-1]
            return _Box(opening.start(), opening.end() + brace.end(), content)
    return _Box(opening.start(), opening.end(), None)


def _boxed(text: str, boxes: list[_Box]) -> Statement | None:
    first = len(boxes) - 1
    while first and _side_by_side(text, boxes[first - 1], boxes[first]):
        first -= 1
    if boxes[-1].content is None:
        return None
    listed = tuple(box.content.strip() for box in boxes[first:] if box.content)
    start, end = boxes[first].start, boxes[-1].end
    before, after = text[max(0, start - _CONTEXT) : start], text[end : end + _CONTEXT]
    return Statement(list(dict.fromkeys(listed)), "boxed", before, after, text, listed)


def _side_by_side(text: str, earlier: _Box, later: _Box) -> bool:
    """Whether both boxes are offered, rather than the earlier being working."""
    gap = text[earlier.end : later.start]
    if len(gap) > _CONTEXT or re.search(r"\\(?:implies|Rightarrow|to|times|cdot)\b|[⇒→]|^[\s$]*[=+*]\s", gap):
        return False
    if DOUBT.search(gap) or re.match(r"[\s$.,;]*(?:but )?if\b", gap, re.IGNORECASE):
        words = _FILLER.sub(" ", gap).split()
        return len(words) <= 10 and not _CORRECTION.search(gap) and not re.search(r"\d\s*[-+*/=]", gap)
    # "\boxed{3}. The answer is \boxed{6}" moves on from working, unless the 3 was called the answer too.
    announced = _MARKER.search(text[max(0, earlier.start - 24) : earlier.start])
    moves_on = re.search(r"\n.*=", gap, re.DOTALL) or ("answer" in gap.lower() and not announced)
    return not _FILLER.sub("", gap) and not moves_on
