"""Saying so when a server is slow to answer, since a hung one shows nothing until its requests time out."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rubricmill.recipe.models import Model

FIRST_SECONDS = 15
_MOST_SECONDS_BETWEEN_LINES = 120


class Silence:
    """Of one server, in a build, whose requests share an event loop."""

    def __init__(self, model: Model, log: Callable[[str], None]) -> None:
        self.last_failure: str | None = None
        self._model = model
        self._log = log
        self._waiting = 0
        self._since = 0.0
        self._timer: asyncio.TimerHandle | None = None

    @contextmanager
    def waiting(self) -> Iterator[None]:
        if not self._waiting:
            self._since = time.monotonic()
            self._look_in(FIRST_SECONDS)
        self._waiting += 1
        try:
            yield
        finally:
            self._waiting -= 1
            if not self._waiting and self._timer:
                self._timer.cancel()

    def answered(self) -> None:
        self._since, self.last_failure = time.monotonic(), None

    def _look_in(self, seconds: float) -> None:
        self._timer = asyncio.get_running_loop().call_later(seconds, self._look)

    def _look(self) -> None:
        quiet = time.monotonic() - self._since
        if quiet < FIRST_SECONDS:
            self._look_in(FIRST_SECONDS - quiet)
            return
        patience = f"A request is given up after {self._model.timeout:g} s (`timeout`)."
        self._log(
            f"The server of `{self._model.name}` has given no reply for {quiet:.0f} s. Requests waiting: "
            f"{self._waiting:,}. "
            + (f"The last failure: {self.last_failure}" if self.last_failure else patience)
        )
        self._look_in(min(quiet, _MOST_SECONDS_BETWEEN_LINES))
