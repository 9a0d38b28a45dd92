"""Is a role's server there, does it take the key, and does it know the model? Asked before any paid call."""

import asyncio
import difflib
from dataclasses import replace

from rubricmill.core.errors import InputError
from rubricmill.models.books import Books
from rubricmill.models.calls import Request, Tokens, turns_of
from rubricmill.models.connection import Connection
from rubricmill.models.dialects import body_of, known_quirks
from rubricmill.models.outcomes import Failed, failure_of
from rubricmill.models.server import refusal
from rubricmill.recipe.models import Model, Role

_PAUSES = (0.25, 1)
_SECONDS = 20


async def check_server(role: Role, model: Model, connections: list[Connection], books: Books) -> None:
    problems = await asyncio.gather(*(_problem(role, model, each, books) for each in connections))
    for problem in problems:
        if problem and problem.cause != "unreachable":
            raise refusal(role, model, problem)
    down = [problem.message for problem in problems if problem]
    if len(down) == len(connections):
        raise InputError(f"models.{role}: {down[0]}. Start the server, or correct `base_url`.")
    for message in down:
        books.warn(f"models.{role}: {message}. The other addresses take its load.")


async def _problem(role: Role, model: Model, connection: Connection, books: Books) -> Failed | None:
    """Only what is sure. Not every server lists its models, and the first request tells what this cannot."""
    response = await connection.exchange("/models", None, Tokens(), _SECONDS)
    for pause in _PAUSES:
        if isinstance(response, Failed) and response.cause != "timeout":
            await asyncio.sleep(pause)
            response = await connection.exchange("/models", None, Tokens(), _SECONDS)
    if isinstance(response, Failed):
        return response if response.cause == "unreachable" else None
    status, _, body = response
    if status == 401:
        failed = failure_of(status, body)
        # A restricted key may be allowed to chat and not to list.
        return None if "scope" in failed.message else failed
    entries = body.get("data") if status == 200 and isinstance(body, dict) else None
    if not isinstance(entries, list):
        return None
    listed = {str(entry.get("id")): entry for entry in entries if isinstance(entry, dict)}
    if entry := listed.get(model.name) or listed.get(f"{model.name}:latest"):
        books.cache.notice_weights(
            role,
            model,
            f"path at {connection.address}" if len(model.addresses) > 1 else "path",
            entry.get("root"),
        )
        return None
    return await _try_unlisted(role, model, connection, books, list(listed)) if listed else None


async def _try_unlisted(
    role: Role, model: Model, connection: Connection, books: Books, listed: list[str]
) -> Failed | None:
    """Azure's deployments, OpenRouter's variants and any name on llama.cpp work without being listed."""
    request = Request(role, model, turns_of("Say OK."), 0, {"max_tokens": 16}, stage="check")
    hold = books.allowance.hold_for(request, request.max_tokens)
    if model.batch or books.allowance.exceeded_by(hold.cost):
        return None
    await books.allowance.reserve(hold)
    used: Tokens | None = hold.worst
    try:
        outcome = await connection.chat(body_of(request, known_quirks(model), request.max_tokens), hold.worst)
        used = outcome.used
    finally:
        books.allowance.release(hold, used)
    if not isinstance(outcome, Failed) or outcome.cause not in ("key", "model"):
        return None
    nearest = ", ".join(f"`{name}`" for name in difflib.get_close_matches(model.name, listed, n=3, cutoff=0))
    return replace(outcome, message=f"{outcome.message} It serves {nearest}.")
