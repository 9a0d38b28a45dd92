"""All that the client keeps, which live, batched and embedded calls share."""

import hashlib
from collections import deque
from collections.abc import Callable
from pathlib import Path

import orjson

from rubricmill.core.errors import RubricmillError, RunError
from rubricmill.models.budget import Allowance, Hold
from rubricmill.models.cache import ReplyCache
from rubricmill.models.calls import Completion, Request, Tokens
from rubricmill.models.store import Store
from rubricmill.recipe.models import Budget

_RECENT = 100
_FEWEST_FAILURES = 20


class Books:
    def __init__(self, folder: Path | None, budget: Budget, log: Callable[[str], None]) -> None:
        self.store = Store(folder)
        self.cache = ReplyCache(self.store, self.warn)
        self.allowance = Allowance(self.store, budget, self.warn)
        self.log = log
        self.warnings: list[str] = []
        self.in_a_build = folder is not None
        """Otherwise in a trainer, where a failure must never outlast its request."""
        self._fatal: RubricmillError | None = None
        self._recent: dict[str, deque[bool]] = {}

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            self.log(message)

    def commit(self, key: str, completion: Completion, hold: Hold, used: Tokens) -> None:
        with self.store.transaction():
            self.allowance.release(hold, used)
            self.cache.put(key, completion)

    def stop(self, error: RubricmillError) -> RubricmillError:
        """Send nothing more until `resume`."""
        if self.in_a_build:
            self._fatal = self._fatal or error
        return error

    def raise_if_stopped(self) -> None:
        if self._fatal is not None:
            raise type(self._fatal)(*self._fatal.args)

    def resume(self) -> None:
        self._fatal = None

    def succeeded(self, request: Request) -> None:
        self._outcomes(request).append(True)

    def failed(self, request: Request, message: str) -> None:
        """Stop the run when most of a role's recent requests failed.

        A prompt counts once, ever. A later build retries only the rows that failed, and must not be
        stopped by their failing again.
        """
        if not self.in_a_build or request.model.local:
            return
        name = hashlib.sha256(orjson.dumps((request.role, request.model.name, request.turns))).hexdigest()
        if self.store.note("failed", name):
            return
        self.store.keep_note("failed", name, True)
        recent = self._outcomes(request)
        recent.append(False)
        failures = recent.count(False)
        if failures >= _FEWEST_FAILURES and failures > len(recent) / 2:
            raise self.stop(
                RunError(
                    f"Stopped, because {failures} of the last {len(recent)} requests to the {request.role} "
                    f"failed. Mend the cause and build again; every reply so far is kept. The last: {message}"
                )
            )

    def _outcomes(self, request: Request) -> deque[bool]:
        if request.role not in self._recent:
            self._recent[request.role] = deque(maxlen=_RECENT)
        return self._recent[request.role]
