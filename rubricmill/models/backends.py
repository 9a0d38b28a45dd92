"""Where each role's requests go: to a server, into a batch, or to the embedded model."""

import asyncio
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from rubricmill.core.errors import InputError
from rubricmill.models.batches.queue import Queue
from rubricmill.models.calls import Complete, Completion, Request
from rubricmill.models.embedded import load_embedded
from rubricmill.models.loops import PerLoop
from rubricmill.models.readiness import check_server
from rubricmill.models.server import Server
from rubricmill.models.state import ClientState
from rubricmill.recipe.models import ROLES, Role

_SHARED = {"model", "base_url", "concurrency", "requests_per_minute", "tokens_per_minute", "timeout"}


class Backends:
    def __init__(self, state: ClientState, queue: Queue, api_keys: Mapping[Role, str], folder: Path) -> None:
        self._state = state
        self._queue = queue
        self._api_keys = api_keys
        self._folder = folder
        self._servers: dict[tuple[str, str | None], Server] = {}
        self._ready: dict[Role, Complete] = {}
        self._checking = PerLoop(asyncio.Lock)

    async def complete(self, request: Request, needed: set[Role]) -> Completion:
        self._state.raise_if_stopped()
        if request.role not in self._ready or not needed <= self._ready.keys():
            async with self._checking.get():
                self._state.raise_if_stopped()
                # A trainer's server may be away for a moment, which the request's own retries outlast.
                await self.check((needed | {request.role}) - self._ready.keys(), ask=self._state.in_a_build)
        return await self._ready[request.role](request)

    async def check(self, roles: Iterable[Role], *, ask: bool = True) -> None:
        asked: set[Server] = set()
        try:
            # Servers first: a wrong key should not wait for a download.
            for role in sorted(roles, key=lambda r: (bool(self._state.roles.of(r).local), ROLES.index(r))):
                self._ready[role] = await self._prepare(role, asked, ask)
        except InputError as error:
            self._state.stop(error)
            raise

    def server(self, role: Role) -> Server:
        model, key = self._state.roles.of(role), self._key(role)
        shared = (model.model_dump_json(include=_SHARED), key)
        return self._servers.setdefault(shared, Server(model, key, self._state))

    async def close(self) -> None:
        for server in list(self._servers.values()):
            await server.close()

    def reset(self) -> None:
        """For a new build: the quota may be back, and the weights others."""
        self._ready.clear()
        for server in self._servers.values():
            server.quota_exhausted = None

    async def _prepare(self, role: Role, asked: set[Server], ask: bool) -> Complete:
        state, model = self._state, self._state.roles.of(role)
        if not state.roles.covers(role):
            raise InputError(f"models.{role} is needed and not set. Set it, or set models.default.")
        if role == "policy" and model.temperature == 0:
            state.warn("models.policy has temperature 0, so a prompt's rollouts will all be the same.")
        if model.batch and not state.in_a_build:
            raise InputError(state.about(role, "`batch` works only in a build. Name a live server here."))
        if model.local:
            return await load_embedded(role, self._folder, state)
        if model.batch == "files":
            return self._queue.add
        server = self.server(role)
        if ask and server not in asked:
            asked.add(server)
            with server.awaited():
                await check_server(role, server.connections, state)
        return self._queue.add if model.batch else server.complete

    def _key(self, role: Role) -> str | None:
        state, variable = self._state, self._state.roles.of(role).api_key_env
        key = (self._api_keys.get(role) or (os.environ.get(variable, "") if variable else "")).strip()
        if variable and not key:
            raise InputError(
                state.about(role, f"the environment variable {variable} is not set. Put the key in it.")
            )
        if not (key.isascii() and key.isprintable()):
            raise InputError(
                state.about(role, "the key holds a line break or a letter outside ASCII. Copy it again.")
            )
        return key or None
