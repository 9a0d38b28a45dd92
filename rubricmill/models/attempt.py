"""One sending of a request to a server, live or in a batch: what goes out, and what its outcome settles."""

from dataclasses import dataclass
from typing import Any, Self

from rubricmill.models import dialects
from rubricmill.models.budget import Reservation
from rubricmill.models.calls import Request, may_grow
from rubricmill.models.dialects import Workarounds
from rubricmill.models.outcomes import Answered, Failed
from rubricmill.models.state import ClientState

# Added to a task's limit, which allows only for the answer, once a model is seen to reason.
_REASONING_TOKENS = 8192


@dataclass(frozen=True)
class Attempt:
    key: str
    reservation: Reservation
    workarounds: Workarounds
    body: dict[str, Any]

    @classmethod
    def of(cls, state: ClientState, request: Request, workarounds: Workarounds, halvings: int = 0) -> Self:
        grows = "reasons" in workarounds and may_grow(request.role, request.model)
        limit = (request.max_tokens + (_REASONING_TOKENS if grows else 0)) >> halvings
        body = dialects.body_of(request, workarounds, limit)
        return cls(request.key, state.allowance.reservation_for(request, limit), workarounds, body)

    def settle(self, state: ClientState, outcome: Answered | Failed) -> tuple[bool, Workarounds]:
        """Commit the cost and the reply together. Returns whether a reply was kept, and what was learned."""
        role, model = self.reservation.role, state.roles.of(self.reservation.role)
        new = dialects.new_workarounds(outcome, self.body, self.workarounds)
        # Reasoning that no one had allowed for may have used up the reply's tokens.
        kept = isinstance(outcome, Answered) and not (
            outcome.completion.cut_off and "reasons" in new and may_grow(role, model)
        )
        with state.store.transaction():
            state.allowance.settle(self.reservation, outcome.used, failed=not kept)
            if kept and isinstance(outcome, Answered):
                state.cache.put(self.key, outcome.completion)
        # The recipe may have named another model while a batch was out.
        if model.name != self.reservation.model:
            return kept, frozenset()
        if isinstance(outcome, Answered):
            state.cache.check_weights(role, model, "name", outcome.model)
        for name in dialects.OPTIONAL_SETTINGS:
            # The measure of difficulty rests on the policy's settings, even where they are our defaults.
            if f"no_{name}" in new and (name in model.sampling or role == "policy"):
                state.warn(state.about(role, f"`{model.name}` refuses `{name}`, so its own default is used."))
        return kept, new
