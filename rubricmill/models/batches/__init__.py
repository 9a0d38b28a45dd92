"""Batch mode: a request that is not cached is queued, and its row waits for a later run."""

from collections.abc import Callable
from pathlib import Path

from rubricmill.core.errors import Pending
from rubricmill.models.batches.api import BatchApi
from rubricmill.models.batches.files import BatchFiles
from rubricmill.models.batches.queue import Queue
from rubricmill.models.books import Books
from rubricmill.models.calls import Request
from rubricmill.models.connection import Connection
from rubricmill.recipe.models import ModelRoles, Role


class Batches:
    def __init__(
        self, roles: ModelRoles, books: Books, folder: Path | None, connect: Callable[[Role], Connection]
    ) -> None:
        self._books = books
        self._queue = Queue(roles, books)
        self._api = BatchApi(self._queue, roles, books, connect)
        self._files = BatchFiles(folder, self._queue, roles, books) if folder else None

    def queue(self, request: Request) -> Pending:
        return self._queue.add(request)

    async def send(self) -> None:
        if self._files is not None:
            self._queue.cut_into_batches()
            # Collecting comes first, so that no file is rewritten while it holds a result.
            self._files.collect()
            await self._api.send()

    async def collect(self) -> int:
        if self._files is None:
            return 0
        taken = self._files.collect() + await self._api.collect()
        self._books.raise_if_stopped()
        return taken

    def waiting(self) -> list[str]:
        return self._files.waiting() + self._api.waiting() if self._files else []

    def withdraw_files(self) -> None:
        if self._files is not None:
            self._queue.cut_into_batches()
            self._files.withdraw()

    def withdraw(self) -> None:
        """At the end of a build, what is still queued is needed by no row. A late result is still taken."""
        if self._files is not None:
            self.withdraw_files()
            self._api.withdraw()
