"""Live requests to one model on a server: throttled, retried, and committed as they arrive."""

import asyncio
import random
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from rubricmill.core.errors import InputError, ModelError, Pending, RunError
from rubricmill.models.books import Books
from rubricmill.models.calls import Completion, Request, Tokens, TooLong, may_grow
from rubricmill.models.connection import Connection
from rubricmill.models.dialects import (
    Quirks,
    body_of,
    ignored_settings,
    known_quirks,
    quirks_shown,
    starved,
    token_limit,
)
from rubricmill.models.loops import PerLoop
from rubricmill.models.outcomes import Answered, Failed, was_truncated
from rubricmill.models.throttle import HeadStart, Pace, Slots
from rubricmill.recipe.models import Model

_LONGEST_WAIT = 300
_RETRIES_PAID_IN_FULL = 3
_FEWEST_REPLY_TOKENS = 256
_NO_FORMAT = frozenset({"no_json_schema", "no_json_object"})


@dataclass
class _Pool:
    connections: list[Connection]
    slots: Slots
    head_start: HeadStart = field(default_factory=HeadStart)
    pacing: asyncio.Lock = field(default_factory=asyncio.Lock)

    def least_busy(self) -> Connection:
        now = time.monotonic()
        # Rotated, so that ties go to each address in turn.
        self.connections.append(self.connections.pop(0))
        return min(self.connections, key=lambda each: (each.shunned_until > now, each.in_flight))


@dataclass
class _Tries:
    """What one request has met so far."""

    failures: Counter[str] = field(default_factory=Counter)
    halvings: int = 0
    guessed: Quirks = frozenset()
    """Tried on a rejection that names no cause, and believed only if the request then passes."""


def refusal(role: str, model: Model, failed: Failed) -> InputError:
    """The error for a wrong key or name."""
    if failed.cause == "key":
        mend = f"Check the key in {model.api_key_env}" if model.api_key_env else "Set `api_key_env`"
        return InputError(f"models.{role}: the server refused the key. {mend}. It said: {failed.message}")
    return InputError(
        f"models.{role}: the server does not know the model `{model.name}`. Check `model`, and that "
        f"`base_url` ends as the server expects, usually in /v1. It said: {failed.message}"
    )


def request_error(request: Request, cause: str, message: str) -> ModelError:
    kind = TooLong if cause == "too_long" else ModelError
    return kind(f"{request.role} `{request.model.name}`: {message}")


class Server:
    """Shared by the roles that use one model at the same addresses, with the same limits."""

    def __init__(self, model: Model, key: str | None, books: Books) -> None:
        self.quota_exhausted: str | None = None
        self._books = books
        self._quirks = known_quirks(model)
        self._takes_format = False
        self._requests = Pace(model.requests_per_minute)
        self._tokens = Pace(model.tokens_per_minute)
        self._pools = PerLoop(
            lambda: _Pool(
                [Connection(address, key, model.timeout) for address in model.addresses],
                Slots(model.concurrency),
            )
        )

    @property
    def connections(self) -> list[Connection]:
        return list(self._pools.get().connections)

    async def close(self) -> None:
        pool = self._pools.pop()
        for connection in pool.connections if pool else ():
            await connection.close()

    async def complete(self, request: Request) -> Completion:
        pool = self._pools.get()
        await pool.slots.take()
        try:
            await pool.head_start.wait()
            tries = _Tries()
            while (completion := await self._try(request, pool, tries)) is None:
                await pool.slots.keep_or_wait()
            return completion
        finally:
            pool.head_start.end()
            pool.slots.give_back()

    async def _try(self, request: Request, pool: _Pool, tries: _Tries) -> Completion | None:
        """None: send it again."""
        books = self._books
        self._raise_if_closed()
        quirks = self._quirks | tries.guessed
        limit = token_limit(request, quirks) >> tries.halvings
        body = body_of(request, quirks, limit)
        hold = books.allowance.hold_for(request, limit)
        expected = hold.prompt_tokens // 3 + limit
        async with pool.pacing:
            if not books.allowance.exceeded_by(hold.cost):
                await self._requests.wait(1)
                await self._tokens.wait(expected)
            await books.allowance.reserve(hold)
        outcome: Answered | Failed = Failed("unreachable", "not sent", used=None)
        try:
            self._raise_if_closed()
            outcome = Failed("dropped", "cancelled", hold.worst)
            outcome = await pool.least_busy().chat(body, hold.worst)
        except BaseException:
            books.allowance.release(hold, outcome.used, failed=True)
            raise
        used = outcome.used or Tokens()
        self._tokens.refund(expected - used.prompt - used.reply)
        if used != hold.worst and was_truncated(request.turns, used):
            message = (
                f"the server read only {used.prompt} tokens of a longer prompt; raise its context length"
            )
            outcome = Failed("too_long", message, used)
        shown = quirks_shown(outcome, body, quirks)
        self._quirks |= shown
        for warning in ignored_settings(request.role, request.model, shown):
            books.warn(warning)
        if isinstance(outcome, Failed):
            books.allowance.release(hold, outcome.used, failed=True)
            if not shown:
                await self._recover(request, pool, tries, body, limit, outcome)
            return None
        if starved(outcome, shown) and may_grow(request.role, request.model):
            books.allowance.release(hold, used, failed=True)
            return None
        books.commit(request.key, outcome.completion, hold, outcome.used)
        books.cache.notice_weights(request.role, request.model, "name", outcome.model)
        self._quirks |= tries.guessed
        self._takes_format |= "response_format" in body
        pool.slots.succeeded()
        return outcome.completion

    def _raise_if_closed(self) -> None:
        self._books.raise_if_stopped()
        if self.quota_exhausted:
            raise Pending("quota", self.quota_exhausted)

    async def _recover(
        self, request: Request, pool: _Pool, tries: _Tries, body: dict[str, Any], limit: int, failed: Failed
    ) -> None:
        """Return when the request is worth sending again; otherwise raise."""
        role, model, books = request.role, request.model, self._books
        if failed.cause in ("key", "model"):
            raise books.stop(refusal(role, model, failed))
        if failed.cause == "quota" or (failed.retry_after or 0) > _LONGEST_WAIT:
            detail = f"the quota of the {role}'s server is used up: {failed.message}"
            self.quota_exhausted = detail if books.in_a_build else None
            raise Pending("quota", detail)
        if failed.cause == "too_long" and _room_for_less(model, limit, failed):
            tries.halvings += 1
            return
        if failed.cause == "rejected" and failed.status in (400, 422):
            if extra := next((name for name in model.extra_body if _names(failed, name)), None):
                message = f"models.{role}: the server refuses `{extra}` of `extra_body`: {failed.message}"
                raise books.stop(InputError(message))
            if "response_format" in body and not self._takes_format:
                tries.guessed = _NO_FORMAT
                return
        tries.failures[failed.cause] += 1
        count = tries.failures.total()
        paid_in_full = tries.failures["timeout"] + tries.failures["empty"]
        if not failed.may_pass or count > model.retries or paid_in_full > _RETRIES_PAID_IN_FULL:
            if failed.cause == "unreachable":
                mend = "Start it and run again; every reply so far is kept."
                raise books.stop(RunError(f"models.{role}: the server is down: {failed.message}. {mend}"))
            raise request_error(request, failed.cause, failed.message)
        if failed.cause in ("overloaded", "timeout"):
            pool.slots.overloaded()
        # The slot is kept meanwhile, or the queue behind it would run into the same trouble.
        backoff = min(0.25 * 2 ** min(count - 1, 6), 15) * random.uniform(0.5, 1)
        await asyncio.sleep(
            backoff if failed.retry_after is None else failed.retry_after * random.uniform(1, 1.2)
        )


def _room_for_less(model: Model, limit: int, failed: Failed) -> bool:
    """Whether the context may hold the prompt, if not also the longest reply that was allowed by default."""
    said = failed.message.lower()
    about_the_reply = any(words in said for words in ("max_tokens", "completion", "output"))
    return about_the_reply and model.max_tokens is None and limit >= 2 * _FEWEST_REPLY_TOKENS


def _names(failed: Failed, parameter: str) -> bool:
    return any(f"{before}{parameter}" in failed.message for before in ("'", '"', "`", ": "))
