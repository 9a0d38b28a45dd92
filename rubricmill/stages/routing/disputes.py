"""Checking a source's answer against the teacher's."""

import asyncio

from rubricmill.core.records import RoutedPrompt
from rubricmill.models import Models, Reply, gather
from rubricmill.verifiers import answers


async def disputed_answer(models: Models, prompt: RoutedPrompt, solutions: int) -> str | None:
    """The other answer that every one of the teacher's solutions gives, if there is one."""
    if models.batched("teacher"):
        await gather(*(models.ask("teacher", prompt.rendered, sample=sample) for sample in range(solutions)))
    other = None
    for sample in range(solutions):
        reply = await models.ask("teacher", prompt.rendered, sample=sample)
        other = await asyncio.to_thread(_contradiction, reply, prompt, other)
        if other is None:
            break
    return other


def _contradiction(reply: Reply, prompt: RoutedPrompt, earlier: str | None) -> str | None:
    def gives(answer: str) -> bool:
        return answers.matches(reply.text, answer, kind=prompt.answer_kind, choices=prompt.choices)

    if reply.cut_off or gives(prompt.answer or ""):
        return None
    other = earlier or answers.final_answer(reply.text)
    return other if other and gives(other) else None
