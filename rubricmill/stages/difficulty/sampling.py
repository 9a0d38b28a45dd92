"""The scored rollouts of one prompt."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from rubricmill.core.errors import ModelError
from rubricmill.core.records import Response, RoutedPrompt, response_key
from rubricmill.core.thinking import visible_text
from rubricmill.models import Models, gather
from rubricmill.reward.formulas import solved
from rubricmill.reward.grades import Score
from rubricmill.reward.grading import grade_by_code, score_rollout
from rubricmill.reward.spec import RewardSpec
from rubricmill.stages.difficulty.records import Greedy, Rollout
from rubricmill.stages.shared.rollouts import rollout
from rubricmill.verifiers.answers.verifier import Answer
from rubricmill.verifiers.kinds import task_verifier

MOST_FAILURES = 2
"""A failed rollout is replaced by another. More than this many say that the server is at fault."""


@dataclass
class Sampler:
    """Draws the policy's samples 0, 1, ... and scores them with the reward that the trainer will use."""

    models: Models
    prompt: RoutedPrompt
    spec: RewardSpec
    pass_score: float
    seen_by_writer: set[str] = field(default_factory=set)
    variant: str = ""
    known_to_spread: int = 0
    """The rubric's own tests graded so many of the first rollouts, and showed that their spread is real."""
    rollouts: list[Rollout] = field(default_factory=list)
    """Without their texts, which `records` puts back."""
    failed: int = 0
    drawn: int = 0
    _responses: list[Response] = field(default_factory=list)
    _texts: dict[str, bytes] = field(default_factory=dict)
    """Compressed, by key. Hundreds wait for the judge at once, and a `str` can take 5 bytes a letter."""

    @property
    def passes(self) -> int:
        return sum(scored.passed for scored in self.rollouts)

    @property
    def unseen(self) -> list[Rollout]:
        return [scored for scored in self.rollouts if not scored.seen_by_writer]

    @property
    def waits_for_batches(self) -> bool:
        """Whether each draw costs a batch round."""
        return self.models.batched("policy") or (self.spec.judge is not None and self.models.batched("judge"))

    def records(self) -> list[Rollout]:
        return [each.model_copy(update={"text": self._text(each.key)}) for each in self.rollouts]

    def responses(self) -> Iterator[Response]:
        """What the policy gave."""
        return (each.model_copy(update={"text": self._text(each.key)}) for each in self._responses)

    async def add_imported(self, texts: Sequence[str], *, thinking: bool) -> None:
        """Score rollouts that the user already had. Without `thinking`, that was taken out of them."""
        self._imported_spec = self.spec.model_copy(update={"thinking": thinking})
        self._keep(await gather(*(self._scored(self._imported_spec, self._put(text)) for text in texts)))

    async def draw(self, count: int) -> None:
        wanted = len(self.rollouts) + count
        while missing := wanted - len(self.rollouts):
            samples = range(self.drawn, self.drawn + missing)
            self.drawn += missing
            self._keep([scored for scored in await gather(*map(self._attempt, samples)) if scored])

    async def greedy(self) -> Greedy:
        reply = await self.models.ask_greedily(self.prompt.rendered)
        scored = await self._scored(self.spec, self._put(reply.text), cut_off=reply.cut_off)
        fields = scored.model_dump(include=set(Greedy.model_fields))
        return Greedy.model_validate(fields | {"text": reply.text})

    async def regrade(self, some: Sequence[Rollout]) -> None:
        again = await gather(*map(self._score_again, some))
        for scored, result in zip(some, again, strict=True):
            self.rollouts[self.rollouts.index(scored)] = scored.model_copy(update={"regraded": result.score})

    async def queue_regrading(self, sample: int) -> None:
        """Ask for a sample's second grade beside its first, so that one batch holds both."""
        with suppress(ModelError):
            response = await rollout(self.models, self.prompt.id, self.prompt.rendered, sample)
            await score_rollout(self.spec, self.spec.visible(response.text), self.models, sample=1)

    async def solves(self, text: str) -> bool:
        """For a text that is not the policy's, and so owes no think block."""
        spec = self.spec.model_copy(update={"thinking": False})
        return bool((await grade_by_code(spec, visible_text(text))).correct)

    async def _score_again(self, scored: Rollout) -> Score:
        spec = self._imported_spec if scored.sample is None else self.spec
        return await score_rollout(spec, spec.visible(self._text(scored.key)), self.models, sample=1)

    def _put(self, text: str) -> str:
        self._texts[key := response_key(text)] = zlib.compress(text.encode(), level=1)
        return key

    def _text(self, key: str) -> str:
        return zlib.decompress(self._texts[key]).decode()

    async def _scored(
        self, spec: RewardSpec, key: str, sample: int | None = None, cut_off: bool = False
    ) -> Rollout:
        visible = spec.visible(self._text(key))
        result = await score_rollout(spec, visible, self.models)
        correct, task = solved(spec, result.grades), task_verifier(spec.verifiers)
        announces = not isinstance(task, Answer) or task.rival(visible)
        return Rollout(
            id=self.prompt.id,
            variant=self.variant,
            sample=sample,
            key=key,
            reward=result.score,
            passed=result.score >= self.pass_score if correct is None else correct,
            cut_off=cut_off,
            ungraded=result.grades.ungraded,
            unannounced=not (announces or cut_off),
            text="",
        )

    async def _attempt(self, sample: int) -> Rollout | None:
        try:
            response = await rollout(self.models, self.prompt.id, self.prompt.rendered, sample)
            key = self._put(response.text)
            self._responses.append(response := response.model_copy(update={"text": ""}))
            return await self._scored(self.spec, key, sample, response.cut_off)
        except ModelError:
            self.failed += 1
            if self.failed > MOST_FAILURES:
                raise
            return None

    def _keep(self, rollouts: Sequence[Rollout]) -> None:
        for scored in rollouts:
            # The writer saw a text once. The policy drawing it again is fresh evidence.
            seen = scored.key in self.seen_by_writer
            self.seen_by_writer.discard(scored.key)
            self.rollouts.append(scored.model_copy(update={"seen_by_writer": seen}))
