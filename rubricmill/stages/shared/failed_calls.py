"""Calls of which some may fail without the rest being lost."""

from collections.abc import Awaitable, Iterable
from typing import TypeVar

from rubricmill.core.errors import ModelError
from rubricmill.models import gather

T = TypeVar("T")


async def gather_or_skip(calls: Iterable[Awaitable[T]]) -> tuple[list[T], list[ModelError]]:
    """The results of those that did not fail for good, and the errors of those that did."""

    async def outcome_of(call: Awaitable[T]) -> tuple[list[T], list[ModelError]]:
        try:
            return [await call], []
        except ModelError as error:
            return [], [error]

    outcomes = await gather(*map(outcome_of, calls))
    return [r for results, _ in outcomes for r in results], [e for _, errors in outcomes for e in errors]
