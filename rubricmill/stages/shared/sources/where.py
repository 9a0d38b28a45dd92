"""A source's row filter."""

import re
from typing import Any

from rubricmill.core.errors import Drop
from rubricmill.core.values import Fields, excerpt, listed, number_of
from rubricmill.recipe.sources import Condition, Scalar
from rubricmill.stages.shared.sources.lookup import NamedColumns


class Where:
    def __init__(self, conditions: dict[str, Scalar | list[Scalar] | Condition], named: NamedColumns) -> None:
        self._conditions = [(name, named.getter(name), wanted) for name, wanted in conditions.items()]

    def require(self, record: Fields) -> None:
        found = [(name, get(record), wanted) for name, get, wanted in self._conditions]
        for name, value, wanted in found:
            if not _meets(listed(value) or [""], wanted):
                shown = "empty" if value is None else excerpt(value)
                raise Drop("filtered", f"`{name}` is {shown}, which `where` leaves out")


def _meets(values: list[Any], wanted: Scalar | list[Scalar] | Condition) -> bool:
    """Of a list of values, such as tags, one must pass, and none may be excluded."""
    if not isinstance(wanted, Condition):
        options = wanted if isinstance(wanted, list) else [wanted]
        return any(_same(value, option) for value in values for option in options)
    return not _meets(values, wanted.exclude) and any(_within(value, wanted) for value in values)


def _same(value: Any, option: Scalar) -> bool:
    if isinstance(option, str):
        return str(value).strip().casefold() == option.strip().casefold()
    return number_of(value) == option


def _within(value: Any, condition: Condition) -> bool:
    number = number_of(value)
    if condition.min is not None and (number is None or number < condition.min):
        return False
    if condition.max is not None and (number is None or number > condition.max):
        return False
    return condition.matches is None or re.search(condition.matches, str(value)) is not None
