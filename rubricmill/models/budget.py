"""The hard cap: the worst case of a request is written down before it is sent, and corrected after."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace

from rubricmill.core.errors import Pending
from rubricmill.core.records import Record
from rubricmill.models.calls import Request, Tokens
from rubricmill.models.loops import PerLoop
from rubricmill.models.store import Store
from rubricmill.recipe.models import Budget, Model, Prices, Role

_FREE = Prices(input=0, output=0)
_CACHE_WRITE_FACTOR = 1.25
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Cost:
    calls: float = 0
    tokens: float = 0
    dollars: float | None = 0.0
    """None where a price is unknown."""

    def __add__(self, other: "Cost") -> "Cost":
        dollars = None if self.dollars is None or other.dollars is None else self.dollars + other.dollars
        return Cost(self.calls + other.calls, self.tokens + other.tokens, dollars)


@dataclass(frozen=True)
class Usage:
    """What one build sent to one model for one stage, as its budget was charged."""

    stage: str
    role: str
    model: str
    calls: int
    failed: int
    """Of `calls`, those that gave no reply."""
    prompt_tokens: int
    reply_tokens: int
    dollars: float | None


def prices_of(model: Model) -> Prices | None:
    return model.prices or (_FREE if model.local else None)


def dollars_for(
    prices: Prices | None, prompt: float, reply: float, cached: float = 0, cache_written: float = 0
) -> float | None:
    if prices is None:
        return None
    saved = 0 if prices.cached_input is None else cached * max(prices.input - prices.cached_input, 0)
    added = cache_written * (_cache_write_price(prices) - prices.input)
    return (prompt * prices.input - saved + added + reply * prices.output) / 1e6


def _cache_write_price(prices: Prices) -> float:
    written = _CACHE_WRITE_FACTOR * prices.input if prices.cache_write is None else prices.cache_write
    return max(written, prices.input)


class Reservation(Record):
    """The worst case of one request. A queued request keeps it until its batch comes back."""

    build: str
    account: str | None = None
    """The same as `build`, but for a preview that spends from that build's allowance."""
    stage: str
    role: Role
    model: str
    prices: Prices | None
    prompt_tokens: int
    reply_tokens: int
    cache_written_tokens: int = 0
    """The whole prompt, but in a request that a release before 0.3 queued and charged without."""

    @property
    def worst(self) -> Tokens:
        return Tokens(self.prompt_tokens, self.reply_tokens, 0, self.cache_written_tokens, reported=False)

    def dollars_for(self, used: Tokens) -> float | None:
        return dollars_for(self.prices, used.prompt, used.reply, used.cached, used.cache_written)

    @property
    def cost(self) -> Cost:
        tokens = self.prompt_tokens + self.reply_tokens
        return Cost(1, tokens, self.dollars_for(self.worst))


class Allowance:
    """What a build has spent or holds. After a crash, the requests that were in flight stay fully charged."""

    def __init__(self, store: Store, budget: Budget, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._store = store
        self._budget = budget
        self._queue = PerLoop(asyncio.Lock)
        self._in_flight: set[int] = set()
        self._largest_tokens = self._largest_dollars = 0.0

    @property
    def capped(self) -> bool:
        return (self._budget.calls, self._budget.tokens, self._budget.dollars) != (None, None, None)

    def spent(self) -> Cost:
        found = self._store.execute("SELECT calls, tokens, dollars FROM builds WHERE id=?", self._store.build)
        if not found:
            raise self._store.failure("this build's spending is missing")
        return Cost(*found[0])

    def affords(self, cost: Cost) -> bool:
        """With room left for the worst case of the last request, without which it could not be sent."""
        margin = Cost(0, self._largest_tokens, self._largest_dollars) if cost.calls else Cost()
        return self.exceeded_by(cost + margin) is None

    def exceeded_by(self, cost: Cost, spent: Cost | None = None) -> str | None:
        """The cap that this much more would pass."""
        if not self.capped:
            return None
        spent = spent or self.spent()
        for unit in ("calls", "tokens", "dollars"):
            cap, more = getattr(self._budget, unit), getattr(cost, unit)
            if cap is None or more == 0:
                continue
            if more is None or getattr(spent, unit) + more > cap + _ROUNDING:
                return f"the budget of {cap:,} {unit} has no room for the next request"
        return None

    def reservation_for(self, request: Request, max_tokens: int) -> Reservation:
        return Reservation(
            build=self._store.build,
            account=self._store.account,
            stage=request.stage,
            role=request.role,
            model=request.model.name,
            prices=prices_of(request.model),
            prompt_tokens=request.most_prompt_tokens,
            reply_tokens=max_tokens,
            cache_written_tokens=request.most_prompt_tokens,
        )

    def charge(self, reservation: Reservation) -> None:
        """Charge the worst case at once, or raise Pending."""
        cost, role = reservation.cost, reservation.role
        self._largest_tokens = max(self._largest_tokens, cost.tokens)
        self._largest_dollars = max(self._largest_dollars, cost.dollars or 0)
        with self._store.transaction():
            if exceeded := self.exceeded_by(cost):
                if self.exceeded_by(replace(cost, calls=0), spent=Cost()):
                    self._warn(
                        f"One request to the {role} could cost more than the whole budget, so no build "
                        f"can send it. Raise the budget, or lower models.{role}.max_tokens."
                    )
                if self._store.execute("SELECT 1 FROM queued LIMIT 1") and not self.exceeded_by(Cost(1)):
                    raise Pending("batch", "the rest of the budget is held for a batch")
                raise Pending("budget", exceeded)
            self._add(reservation.build, 1, cost.tokens, cost.dollars or 0)

    async def reserve(self, reservation: Reservation) -> None:
        """Charge the worst case, after waiting for what requests in flight may give back."""
        async with self._queue.get():
            while self._in_flight and self.exceeded_by(reservation.cost):
                await asyncio.sleep(0.01)
            with self._store.transaction():
                self.charge(reservation)
                self._in_flight.add(id(reservation))

    def settle(self, reservation: Reservation, used: Tokens | None, *, failed: bool = False) -> None:
        """Replace the worst case by what was used. None: the request never left."""
        build, worst = reservation.build, reservation.cost
        with self._store.transaction():
            self._in_flight.discard(id(reservation))
            if used is None:
                self._add(build, -1, -worst.tokens, -(worst.dollars or 0))
                return
            dollars = reservation.dollars_for(used)
            self._add(
                build, 0, used.prompt + used.reply - worst.tokens, (dollars or 0) - (worst.dollars or 0)
            )
            for table in ["usage"] if used.reported else ["usage", "unreported"]:
                self._store.execute(
                    f"""INSERT INTO {table} VALUES (?1, ?2, ?3, ?4, 1, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE
                    SET calls=calls+1, failed=failed+?5, prompt_tokens=prompt_tokens+?6,
                    reply_tokens=reply_tokens+?7, dollars=dollars+?8""",
                    *(reservation.account or build, reservation.stage, reservation.role, reservation.model),
                    *(failed, used.prompt, used.reply, dollars),
                )

    def usage(self) -> list[Usage]:
        found = self._store.execute("SELECT * FROM usage WHERE build=?", self._store.account)
        return [Usage(*row[1:]) for row in found]

    def mean_reply_tokens(self, role: str, model: str) -> float | None:
        """Over all builds so far, once there are enough replies to tell."""
        replies, tokens = self._store.execute(
            "SELECT total(calls - failed), total(reply_tokens) FROM usage WHERE role=? AND model=?",
            role,
            model,
        )[0]
        return float(tokens / replies) if replies >= 20 else None

    def _add(self, build: str, calls: int, tokens: float, dollars: float) -> None:
        self._store.execute(
            "UPDATE builds SET calls=calls+?, tokens=tokens+?, dollars=dollars+? WHERE id=?",
            *(calls, tokens, dollars, build),
        )
