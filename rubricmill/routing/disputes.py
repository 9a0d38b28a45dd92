"""Checking a source's answer against the teacher's."""

import asyncio

from rubricmill import answers
from rubricmill.answers.final import final_statement
from rubricmill.models import Models, Reply, gather
from rubricmill.records import RoutedPrompt
from rubricmill.scoring import visible_text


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

    statement = final_statement(visible_text(reply.text))
    # A mere last sentence, such as a refusal, is no answer to hold against the source's.
    if reply.cut_off or statement is None or statement.form == "prose" or gives(prompt.answer or ""):
        return None
    other = earlier or ", ".join(statement.parts).strip(" .")
    return other if gives(other) else None
