"""The embedded model: a chat model run with transformers, behind the same cache and budget as a server."""

from __future__ import annotations

import asyncio
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from rubricmill.core.errors import InputError, ModelError
from rubricmill.core.hashing import digest
from rubricmill.models.books import Books
from rubricmill.models.calls import Completion, Request, Tokens
from rubricmill.recipe.models import Model, Role

if TYPE_CHECKING:
    from rubricmill.models.embedded.engine import Engine

CLOSING_TOKENS = 512
"""The most that finishing a JSON reply may add once its limit is reached."""

_ENGINES: dict[tuple[str, str | None], Engine] = {}
_LOADING = threading.Lock()
_EXTRA_BODY = {"top_k", "repetition_penalty", "chat_template_kwargs"}


def located(name: str, folder: Path) -> str:
    """A folder, as the recipe wrote it, made absolute. A Hub id stays as it is."""
    path = folder / Path(name).expanduser()
    return str(path) if path.is_dir() else name


async def load_embedded(role: Role, model: Model, folder: Path, books: Books) -> Engine:
    """Weights are shared by all roles and clients of a process."""
    place = located(model.name, folder)
    for name in sorted(model.extra_body.keys() - _EXTRA_BODY):
        books.warn(f"models.{role}: the embedded model ignores `{name}` of `extra_body`.")

    def load() -> None:
        from rubricmill.models.embedded.engine import Engine
        from rubricmill.models.embedded.network import Network

        with _LOADING:
            if (place, model.revision) not in _ENGINES:
                books.log(f"Loading {model.name}")
                _ENGINES[place, model.revision] = Engine(Network(place))

    try:
        await asyncio.to_thread(load)
    except (OSError, ValueError) as error:
        cause = str(error).strip().split("\n")[0]
        raise InputError(
            f"models.{role}: cannot run `{model.name}`: {cause} Give `local` the Hub id or the folder of a "
            "chat model, or name a server."
        ) from error
    engine = _ENGINES[place, model.revision]
    books.cache.notice_weights(role, model, "files", engine.network.weights)
    return engine


async def complete_embedded(engine: Engine, request: Request, books: Books) -> Completion:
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
