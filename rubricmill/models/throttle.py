"""How fast requests go to one server."""

import asyncio
import time
from collections import deque
from contextlib import suppress


class ConcurrencyLimit:
    """Adaptive concurrency: one slot fewer for each sign of overload, one more for ten successes.

    So a server that takes only a few at once is found within one burst, while refusals that are rarer
    than one in ten cost no speed.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self._limit = float(most)
        self._taken = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def acquire(self, *, first: bool = False) -> None:
        """`first` is for a retry, which has already waited its turn."""
        if self._taken < int(self._limit) and not self._waiting:
            self._taken += 1
            return
        turn = asyncio.get_running_loop().create_future()
        (self._waiting.appendleft if first else self._waiting.append)(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.release()
            raise

    def release(self) -> None:
        self._taken -= 1
        while self._waiting and self._taken < int(self._limit):
            turn = self._waiting.popleft()
            if not turn.done():
                self._taken += 1
                turn.set_result(None)

    async def keep_or_wait(self) -> None:
        """Keep a slot for a retry, unless the limit has fallen below those that are taken."""
        if self._taken > int(self._limit):
            self._taken -= 1
            try:
                await self.acquire(first=True)
            except asyncio.CancelledError:
                self._taken += 1
                raise

    def succeeded(self) -> None:
        self._limit = min(self._most, self._limit + 0.1)

    def overloaded(self) -> None:
        self._limit = max(1, self._limit - 1)


class RateLimit:
    """Spreads requests or tokens evenly, since servers enforce a limit a minute over seconds."""

    def __init__(self, per_minute: float | None) -> None:
        self._seconds_each = 60 / per_minute if per_minute else 0
        self._free_at = 0.0

    async def wait(self, amount: float) -> None:
        if self._seconds_each:
            # In short naps, because a refund may end the wait early.
            while (early := self._free_at - time.monotonic()) > 0:
                await asyncio.sleep(min(early, 0.1))
            self._free_at = max(self._free_at, time.monotonic() - 0.01) + amount * self._seconds_each

    def refund(self, amount: float) -> None:
        self._free_at -= amount * self._seconds_each


class FirstRequestAlone:
    """Lets the first request go alone for a moment, so that a refusal is met once and not by all."""

    def __init__(self) -> None:
        self._begun = False
        self._over = asyncio.Event()

    async def wait(self) -> None:
        if self._begun and not self._over.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._over.wait(), 0.1)
            self.end()
        self._begun = True

    def end(self) -> None:
        self._over.set()
