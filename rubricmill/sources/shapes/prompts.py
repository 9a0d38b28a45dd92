"""The conversation of a record."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any

from rubricmill.errors import Drop
from rubricmill.sources import names
from rubricmill.sources.lookup import Getter, member
from rubricmill.sources.shapes.conversations import Turn, split_reply, turns_of
from rubricmill.sources.shapes.layout import Draft, Layout, Step
from rubricmill.sources.shapes.responses import add_response
from rubricmill.sources.values import Fields, is_blank, listed, text_of, unpacked

# A text that starts otherwise, and has no packed turns, is no conversation.
_MAY_START_CONVERSATION = "[\n H"


def prompt_step(layout: Layout) -> Step | None:
    get = layout.one("prompt") or _detected_prompt(layout)
    if get is None:
        if not _has_conversation_pair(layout):
            return None
        get = _nothing
    before = _earlier_turns(layout)

    def step(record: Fields, draft: Draft) -> None:
        value = get(record)
        if type(value) is str and value[:1] not in _MAY_START_CONVERSATION and "<extra_id_1>" not in value:
            turns = [("user", value)]
        elif (found := turns_of(value)) is None:
            turns = [("user", text_of(value))]
        else:
            turns, reply = split_reply(found)
            if reply and reply.strip():
                add_response(draft, reply)
        if before:
            turns = [turn for turn in before(record) if turn[0] != "system" or turn not in turns] + turns
        draft["messages"] = turns

    return step


def _nothing(record: Fields) -> list[Any]:
    return []


def _has_conversation_pair(layout: Layout) -> bool:
    detected = any(map(layout.has, names.CHOSEN)) or layout.has("conversation_a", "conversation_b")
    return detected or layout.setting("chosen") not in (None, False)


def _detected_prompt(layout: Layout) -> Getter | None:
    chats = layout.take("prompt", names.CONVERSATION)
    text = _detected_text(layout, last_resort=not chats)
    if not chats:
        return text

    def get(record: Fields) -> Any:
        value = next((record[key] for key in chats if not is_blank(record[key])), None)
        return text(record) if text and not isinstance(unpacked(value), list | dict) else value

    return get


def _detected_text(layout: Layout, last_resort: bool) -> Getter | None:
    keys = layout.take("prompt", names.PROMPT)
    if not keys and last_resort:
        keys = layout.take("prompt", [name for name in names.LAST_RESORT_PROMPT if layout.has(name)][:1])
    if not keys:
        return None
    get = _first_value(keys)
    main = names.plain(keys[0])
    if main == "turns":
        layout.note("`turns` holds no replies, so only the first turn of each row is a prompt")
        return lambda record: _first_turn(unpacked(record[keys[0]]))
    if main == "question" and (body := layout.take("prompt", ["body"])):
        get = _joined(itemgetter(body[0]), get, " ")
    if main == "instruction" and (instances := layout.take("prompt", ["instances"])):
        layout.roles["reference"] = f"{instances[0]}.0.output"
        get = _joined(get, lambda record: first_instance(record[instances[0]], "input"))
    # Beside `prompt`, an `input` is as a rule already part of it; `_joined` sees to that.
    after = ["input", "context"] if main == "instruction" else ["input"] if main == "prompt" else []
    for key in layout.take("prompt", after):
        get = _joined(get, itemgetter(key))
    for key in layout.take("prompt", names.CONTEXT if main in ("question", "query", "prompt") else ()):
        get = _joined(itemgetter(key), get)
    return get


def _first_value(keys: list[str]) -> Getter:
    if len(keys) == 1:
        return itemgetter(keys[0])
    return lambda record: next((record[key] for key in keys if not is_blank(record[key])), None)


def _first_turn(turns: Any) -> Any:
    first = next(iter(listed(turns)), None)
    if isinstance(first, dict):
        return turns if member(first, ("role", "from")) else member(first, ("content",))
    return first


def first_instance(instances: Any, key: str) -> Any:
    return member(next(iter(listed(unpacked(instances))), None), (key,))


def _joined(first: Getter, second: Getter, separator: str = "\n\n") -> Getter:
    """Both fields as one text, unless one is empty, is a conversation, or repeats the other."""

    def get(record: Fields) -> Any:
        one, other = first(record), second(record)
        if is_blank(other) or other in ("<noinput>", "<no input>"):
            return one
        if is_blank(one):
            return other
        for value in (one, other):
            if isinstance(value, list) and member(value[0], ("role", "from")):
                return value
        one, other = ("\n\n".join(map(text_of, listed(value))) for value in (one, other))
        # A short input, such as a word or a digit, may occur in the instruction by chance.
        for whole, part in ((one, other), (other, one)):
            if len(part) > 20 and part.strip() in whole:
                return whole
        return one + separator + other

    return get


def _earlier_turns(layout: Layout) -> Callable[[Fields], list[Turn]] | None:
    system = layout.one("system", names.SYSTEM)
    history = layout.one("history", names.HISTORY)
    if not system and not history:
        return None

    def before(record: Fields) -> list[Turn]:
        turns = [("system", text_of(system(record)))] if system else []
        earlier = unpacked(history(record)) if history else None
        return turns + (turns_of(earlier) or [] if isinstance(earlier, list) else [])

    return before


def finished(turns: list[Turn]) -> list[Turn]:
    """The turns that make the prompt, or a Drop."""
    if not turns or turns[-1][0] != "user":
        raise Drop("empty", "it has no turn of the user")
    if not turns[-1][1].strip():
        raise Drop("empty", "the prompt is empty")
    if len(turns) == 1:
        return turns
    if any(role == "tool" for role, _ in turns):
        raise Drop("tool_use", "the conversation has tool calls, and shards hold only text")
    return [turn for turn in turns if turn[0] != "system" or turn[1].strip()]
