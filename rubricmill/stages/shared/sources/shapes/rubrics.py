"""Rubrics that a source already has."""

import json
import re
from typing import Any

from rubricmill.core.errors import Drop
from rubricmill.core.values import (
    Fields,
    excerpt,
    is_blank,
    listed,
    member,
    number_of,
    text_of,
    unpacked,
    with_numbers,
)
from rubricmill.stages.shared.sources import names
from rubricmill.stages.shared.sources.lookup import Getter
from rubricmill.stages.shared.sources.shapes.layout import Draft, Layout, Step

_HOLDERS = ("rewardmodel", "extrainfo")
_ITEM_START = re.compile(r"^[ \t]*(?:\d+[.)]|[-*•])[ \t]+", re.MULTILINE)
_KIND = re.compile(r" ?\[(hard rule|principle)\] ?", re.IGNORECASE)
_TIER = re.compile(r"(essential|important|optional|pitfall) criteri(?:a|on):", re.IGNORECASE)


def rubric_step(layout: Layout) -> Step | None:
    get = layout.one("rubric", names.RUBRIC)
    if layout.setting("rubric") is None:
        get = _or_packed(get, layout)
    if get is None:
        return None

    def step(record: Fields, draft: Draft) -> None:
        value = unpacked(get(record))
        if isinstance(value, dict):
            value = _list_in(value)
        items = _items(value) if isinstance(value, str) else listed(value)
        draft["rubric"] = [_criterion(item) for item in items if not is_blank(item)]

    return step


def _or_packed(get: Getter | None, layout: Layout) -> Getter | None:
    """Sets for verl keep a row's criteria in one of the objects that its reward function is given."""
    holders = [key for key in layout.example if names.plain(key) in _HOLDERS]
    if not holders:
        return get

    def packed(record: Fields) -> Any:
        if get and not is_blank(value := get(record)):
            return value
        for holder in holders:
            # Looking in a column that has no criteria is no use of it.
            if member(unpacked(dict.get(record, holder)), names.RUBRIC) is not None:
                return member(unpacked(record[holder]), names.RUBRIC)
        return None

    for holder in holders if get is None else ():
        if member(unpacked(layout.example[holder]), names.RUBRIC):
            layout.roles.setdefault("rubric", holder)
    return packed


def _list_in(rubric: dict[str, Any]) -> list[Any]:
    """Criteria under one key, a list for each of their fields, or a single criterion."""
    inner = member(rubric, (*names.RUBRIC, "items"))
    if isinstance(inner, list) and (len(rubric) == 1 or isinstance(inner[0], dict)):
        return inner
    if all(isinstance(column, list) for column in rubric.values()):
        return [dict(zip(rubric, row, strict=True)) for row in zip(*rubric.values(), strict=False)]
    return [rubric]


def _items(text: str) -> list[str]:
    """The numbered or bulleted items of a text, less any heading; failing that, its lines."""
    _, *items = _ITEM_START.split(text)
    return items or text.splitlines()


def _criterion(item: Any) -> dict[str, Any]:
    wording = (
        member(item, ("criterion", "description", "text", "criteria", "title"))
        if isinstance(item, dict)
        else item
    )
    if wording is None:
        raise Drop("unreadable", f"a criterion has no `criterion`, `description` or `text`: {excerpt(item)}")
    text = text_of(wording).strip()
    tags = [text_of(tag) for tag in listed(member(item, ("tags",)))]
    if kind := _KIND.search(text):
        tags.append(kind[1].lower().replace(" ", "_"))
        text = _KIND.sub(" ", text).strip()
    if tier := _TIER.match(text):
        tags.append(tier[1].lower())
        text = text[tier.end() :].strip()
    points = number_of(member(item, ("points", "weight")))
    return {"text": text, "points": points, "tags": tags, "check": _check(member(item, ("check",)))}


def _check(value: Any) -> dict[str, str] | None:
    """Only an object with a `name`. Elsewhere `check` holds a note to the grader, or a tick."""
    check = unpacked(value)
    if not isinstance(name := member(check, ("name",)), str):
        return None
    arguments = member(check, ("arguments",))
    if isinstance(arguments, dict) and not isinstance(value, str):
        # A table gives each object the keys of all the others, filled with nulls.
        arguments = {key: each for key, each in arguments.items() if each is not None}
        if _has_null(arguments):
            why = "may be a table's filling for a missing key. Give the `arguments` as JSON text"
            raise Drop("unknown_check", f"a null inside the arguments of `{name}` {why}")
    return {"name": name, "arguments": json.dumps(with_numbers(unpacked(arguments)) or {}, default=str)}


def _has_null(value: Any) -> bool:
    if isinstance(value, dict):
        return any(each is None or _has_null(each) for each in value.values())
    return isinstance(value, list) and any(map(_has_null, value))
