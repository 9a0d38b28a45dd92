"""Where each role's requests go: to a server, into a batch, or to the embedded model."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from rubricmill.core.errors import InputError
from rubricmill.models.batches import Batches
from rubricmill.models.books import Books
from rubricmill.models.calls import Completion, Request
from rubricmill.models.embedded import complete_embedded, load_embedded
from rubricmill.models.loops import PerLoop
from rubricmill.models.readiness import check_server
from rubricmill.models.server import Server
from rubricmill.recipe.models import ROLES, ModelRoles, Role

if TYPE_CHECKING:
    from rubricmill.models.embedded.engine import Engine

_SHARED = {"model", "base_url", "concurrency", "requests_per_minute", "tokens_per_minute", "timeout"}


class Backends:
    def __init__(
        self,
        roles: ModelRoles,
        books: Books,
        api_keys: Mapping[Role, str],
        batch_folder: Path | None,
        folder: Path,
    ) -> None:
        self.batches = Batches(roles, books, batch_folder, lambda role: self._server(role).connections[0])
        self._roles = roles
        self._folder = folder
        self._engines: dict[Role, Engine] = {}
        self._books = books
        self._api_keys = api_keys
        self._servers: dict[tuple[str, str | None], Server] = {}
        self._server_of: dict[Role, Server] = {}
        self._ready: set[Role] = set()
        self._checking = PerLoop(asyncio.Lock)

    async def complete(self, request: Request, needed: set[Role]) -> Completion:
        self._books.raise_if_stopped()
        if request.role not in self._ready or not needed <= self._ready:
            async with self._checking.get():
                self._books.raise_if_stopped()
                # A trainer's server may be away for a moment, which the request's own retries outlast.
                await self.check((needed | {request.role}) - self._ready, ask=self._books.in_a_build)
        if request.model.local:
            return await complete_embedded(self._engines[request.role], request, self._books)
        if request.model.batch:
            raise self.batches.queue(request)
        return await self._server(request.role).complete(request)

    async def check(self, roles: Iterable[Role], *, ask: bool = True) -> None:
        # Servers first: a wrong key should not wait for a download.
        wanted = set(roles)
        ordered = sorted(
            (role for role in ROLES if role in wanted), key=lambda r: bool(self._roles.of(r).local)
        )
        asked: set[Server] = set()
        try:
            for role in ordered:
                await self._check(role, asked, ask)
                self._ready.add(role)
        except InputError as error:
            self._books.stop(error)
            raise

    async def close(self) -> None:
        for server in list(self._servers.values()):
            await server.close()

    def forget(self) -> None:
        """For a new build: the quota may be back, and the weights others."""
        self._ready.clear()
        for server in self._servers.values():
            server.quota_exhausted = None

    async def _check(self, role: Role, asked: set[Server], ask: bool) -> None:
        model = self._roles.of(role)
        if not self._roles.covers(role):
            raise InputError(f"models.{role} is needed and not set. Set it, or set models.default.")
        if role == "policy" and model.temperature == 0:
            self._books.warn("models.policy has temperature 0, so a prompt's rollouts will all be the same.")
        if model.batch and not self._books.in_a_build:
            raise InputError(f"models.{role}: `batch` works only in a build. Name a live server here.")
        if model.local:
            self._engines[role] = await load_embedded(role, model, self._folder, self._books)
        elif model.batch != "files":
            server = self._server(role)
            if ask and server not in asked:
                asked.add(server)
                await check_server(role, model, server.connections, self._books)

    def _server(self, role: Role) -> Server:
        if role not in self._server_of:
            model, key = self._roles.of(role), self._key(role)
            shared = (model.model_dump_json(include=_SHARED), key)
            self._server_of[role] = self._servers.setdefault(shared, Server(model, key, self._books))
        return self._server_of[role]

    def _key(self, role: Role) -> str | None:
        variable = self._roles.of(role).api_key_env
        key = (self._api_keys.get(role) or (os.environ.get(variable, "") if variable else "")).strip()
        if variable and not key:
            raise InputError(
                f"models.{role}: the environment variable {variable} is not set. Put the key in it."
            )
        if not (key.isascii() and key.isprintable()):
            raise InputError(
                f"models.{role}: the key holds a line break or a letter outside ASCII. Copy it again."
            )
        return key or None
