"""Requests that wait for a batch, and what becomes of their results."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, cast

import orjson

from rubricmill.core.errors import Pending
from rubricmill.models.books import Books
from rubricmill.models.budget import Hold
from rubricmill.models.calls import Request, Tokens, may_grow
from rubricmill.models.dialects import (
    Quirks,
    body_of,
    ignored_settings,
    known_quirks,
    quirks_shown,
    starved,
    token_limit,
)
from rubricmill.models.outcomes import Answered, Failed, decoded, outcome_of
from rubricmill.models.server import refusal, request_error
from rubricmill.recipe.models import Model, ModelRoles, Role

# OpenAI's limits for one batch. They keep files for other runners to a handy size too.
MOST_REQUESTS = 50_000
MOST_BYTES = 190_000_000
_SUBMISSIONS = 3


@dataclass(frozen=True)
class Batch:
    name: str
    role: Role
    model: str | None
    file_id: str | None
    batch_id: str | None
    waiting: int

    def described(self) -> str:
        requests = "1 request" if self.waiting == 1 else f"{self.waiting:,} requests"
        return f"{requests} for the {self.role}, {self.model}"


class Queue:
    """A request is in one batch at most. One that fails leaves, and is queued anew when asked for."""

    def __init__(self, roles: ModelRoles, books: Books) -> None:
        self._roles = roles
        self._books = books
        self._store = books.store

    def add(self, request: Request) -> Pending:
        role, model, store = request.role, request.model, self._store
        waits = Pending("batch", f"waiting for the {role}'s batch")
        if store.rows("SELECT 1 FROM queued WHERE key=?", request.key):
            return waits
        if self._setbacks(request.key) >= _SUBMISSIONS:
            last = store.note("setback", request.key)
            raise request_error(request, last["cause"], last["message"])
        if quota := store.note("quota", f"{store.build} {role}"):
            return Pending("quota", f"the quota of the {role}'s server is used up: {quota}")
        quirks = self._quirks(model)
        limit = token_limit(request, quirks)
        hold = self._books.allowance.hold_for(request, limit)
        with store.transaction():
            self._books.allowance.take(hold)
            store.rows(
                "INSERT INTO queued (key, role, model, mode, hold, quirks, body) VALUES (?,?,?,?,?,?,?)",
                *(request.key, role, model.name, model.batch, hold.model_dump_json()),
                *(orjson.dumps(sorted(quirks)), orjson.dumps(body_of(request, quirks, limit))),
            )
        return waits

    def cut_into_batches(self) -> None:
        """Give every loose request a batch: one role and model to each, within the limits."""
        store = self._store
        with store.transaction():
            loose = store.rows(
                """SELECT role, model, mode, serial, length(body) FROM queued
                WHERE batch IS NULL ORDER BY role, model, mode, serial"""
            )
            number = store.note("batches", "made") or 0
            group, name, requests, size = None, "", 0, 0
            for role, model, mode, serial, length in loose:
                length += 128
                if (role, model, mode) != group or not requests or size + length > MOST_BYTES:
                    number += 1
                    group, name, size = (role, model, mode), f"{number:03d}-{role}", 0
                    requests = store.note("batch size", f"{store.build} {role}") or MOST_REQUESTS
                    store.rows("INSERT INTO batches (name, role, mode) VALUES (?, ?, ?)", name, role, mode)
                store.rows("UPDATE queued SET batch=? WHERE serial=?", name, serial)
                requests, size = requests - 1, size + length
            store.keep_note("batches", "made", number)

    def batches(self, mode: str) -> list[Batch]:
        found = self._store.rows(
            """SELECT name, role, (SELECT model FROM queued WHERE batch=name LIMIT 1),
            file_id, batch_id, (SELECT count(*) FROM queued WHERE batch=name)
            FROM batches WHERE mode=? ORDER BY rowid""",
            mode,
        )
        return [Batch(*row) for row in found]

    def lines(self, batch: Batch) -> Iterator[bytes]:
        """The requests still unanswered, as the input of OpenAI's Batch API."""
        last = 0
        while page := self._store.rows(
            "SELECT serial, key, body FROM queued WHERE batch=? AND serial>? ORDER BY serial LIMIT 500",
            *(batch.name, last),
        ):
            for last, key, body in page:
                start = b'{"custom_id":"%b-%d","method":"POST","url":"/v1/chat/completions"' % (
                    key.encode(),
                    last,
                )
                yield start + b',"body":' + body + b"}\n"

    def take(self, line: Any) -> bool:
        """Take in one line of results, if it is news. Raises ValueError for a line that is no result."""
        key, serial, status, body = _fields(line)
        books = self._books
        with self._store.transaction():
            found = self._store.rows("SELECT serial, hold, quirks, body FROM queued WHERE key=?", key)
            current = bool(found) and found[0][0] == serial
            hold = Hold.model_validate_json(found[0][1]) if found else None
            outcome = outcome_of(status, body, hold.worst if hold else Tokens())
            if isinstance(outcome, Failed) and outcome.cause == "dropped":
                raise ValueError("`response.body` has no `choices[0].message.content` that is text")
            if not current:
                # The answer to an earlier copy of a request is as good, unless it has been tried already.
                tried = books.cache.times_spoiled(key) is not None
                if tried or isinstance(outcome, Failed) or (outcome.completion.cut_off and outcome.reasoned):
                    return False
                books.cache.put(key, outcome.completion)
            if hold is not None:
                self._store.rows("DELETE FROM queued WHERE key=?", key)
                self._settle(key, hold, frozenset(orjson.loads(found[0][2])), found[0][3], outcome)
        return True

    def close(self, batch: Batch, failed: Failed | None = None) -> None:
        """End a batch. Its unanswered requests are refunded, and `failed` is held against them."""
        with self._store.transaction():
            for key, hold in self._store.rows(
                "DELETE FROM queued WHERE batch=? RETURNING key, hold", batch.name
            ):
                self._books.allowance.settle(Hold.model_validate_json(hold), None)
                if failed is not None:
                    self._set_back(key, batch.role, failed)
            self._store.rows("DELETE FROM batches WHERE name=?", batch.name)

    def _settle(self, key: str, hold: Hold, quirks: Quirks, body: bytes, outcome: Answered | Failed) -> None:
        role, books = cast(Role, hold.role), self._books
        model = self._roles.of(role)
        unchanged = model.name == hold.model
        shown = quirks_shown(outcome, orjson.loads(body), quirks)
        if shown and unchanged:
            self._store.keep_note("quirks", _place(model), sorted(self._quirks(model) | shown))
            for warning in ignored_settings(role, model, shown):
                books.warn(warning)
        books.allowance.settle(hold, outcome.used, failed=isinstance(outcome, Failed))
        if isinstance(outcome, Failed):
            if not shown and unchanged:
                self._set_back(key, role, outcome)
        elif not (starved(outcome, shown) and may_grow(role, model)):
            books.cache.put(key, outcome.completion)
            if unchanged:
                books.cache.notice_weights(role, model, "name", outcome.model)

    def _set_back(self, key: str, role: Role, failed: Failed) -> None:
        store = self._store
        if failed.cause in ("key", "model"):
            self._books.stop(refusal(role, self._roles.of(role), failed))
        elif failed.cause == "quota":
            store.keep_note("quota", f"{store.build} {role}", failed.message)
        else:
            count = self._setbacks(key) + 1 if failed.may_pass else _SUBMISSIONS
            store.keep_note(
                "setback",
                key,
                {"build": store.build, "count": count, "cause": failed.cause, "message": failed.message},
            )

    def _setbacks(self, key: str) -> int:
        note = self._store.note("setback", key)
        return int(note["count"]) if note and note["build"] == self._store.build else 0

    def _quirks(self, model: Model) -> Quirks:
        """Kept for good, since learning one again would cost a round."""
        return known_quirks(model) | frozenset(self._store.note("quirks", _place(model)) or ())


def _place(model: Model) -> str:
    return f"{model.name} {model.revision} {model.batch} {model.base_url}"


def _fields(line: Any) -> tuple[str, int, int, Any]:
    if not isinstance(line, dict):
        raise ValueError("it is not a JSON object")
    key, _, serial = str(line.get("custom_id")).partition("-")
    if len(key) != 32 or not serial.isdecimal():
        raise ValueError("its `custom_id` is not that of a request")
    response, error = line.get("response"), line.get("error")
    if not error and not isinstance(response, dict):
        raise ValueError("it has neither `response` nor `error`")
    response = response if isinstance(response, dict) else {}
    status, body = response.get("status_code"), response.get("body")
    status = status if isinstance(status, int) else 200
    if error and not body:
        body = error if isinstance(error, dict) and "error" in error else {"error": error}
    return key, int(serial), status, decoded(body) if isinstance(body, str) else body
