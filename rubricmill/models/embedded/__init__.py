"""The embedded model: any chat model that transformers loads, behind the same cache and budget as a server."""

from __future__ import annotations

import asyncio
import threading
from typing import TYPE_CHECKING

from rubricmill.errors import InputError, ModelError
from rubricmill.hashing import digest
from rubricmill.models.books import Books
from rubricmill.models.calls import Completion, Request, Tokens
from rubricmill.recipe.models import Model, Role

if TYPE_CHECKING:
    from rubricmill.models.embedded.engine import Engine

CLOSING_TOKENS = 512
"""The most that finishing a JSON reply may add once its limit is reached."""

_ENGINES: dict[tuple[str, str | None], Engine] = {}
_LOADING = threading.Lock()


async def load_embedded(role: Role, model: Model, books: Books) -> None:
    """Weights are shared by all roles and clients of a process."""

    def load() -> None:
        from rubricmill.models.embedded.engine import Engine
        from rubricmill.models.embedded.network import Network

        with _LOADING:
            if (model.name, model.revision) not in _ENGINES:
                books.log(f"Loading {model.name}")
                _ENGINES[model.name, model.revision] = Engine(Network(model.name))

    try:
        await asyncio.to_thread(load)
    except (OSError, ValueError) as error:
        cause = str(error).strip().split("\n")[0]
        raise InputError(
            f"models.{role}: cannot run `{model.name}`: {cause} Give `local` the Hub id or the folder of a "
            "chat model, or name a server."
        ) from error
    books.cache.notice_weights(role, model, "files", _ENGINES[model.name, model.revision].network.weights)


async def complete_embedded(request: Request, books: Books) -> Completion:
    engine = _ENGINES[request.model.name, request.model.revision]
    hold = books.allowance.hold_for(request, request.max_tokens + (CLOSING_TOKENS if request.schema else 0))
    # A reply that was unusable would come out the same from the same seed.
    seed = int(digest((request.key, books.cache.times_spoiled(request.key) or 0))[:15], 16)
    await books.allowance.reserve(hold)
    try:
        completion, used = await asyncio.wrap_future(engine.submit(request, seed, hold.reply_tokens))
    except BaseException as error:
        books.allowance.release(hold, Tokens(), failed=True)
        if isinstance(error, ValueError):
            raise ModelError(f"{request.role} `{request.model.name}`: {error}") from error
        raise
    books.commit(request.key, completion, hold, used)
    return completion
