"""Checking a source's answer against the teacher's."""

import asyncio
from collections.abc import Sequence

from rubricmill.core.records import Message
from rubricmill.models import Models, Reply, gather
from rubricmill.verifiers import Verifier


async def disputed_answer(
    models: Models, verifier: Verifier, rendered: Sequence[Message], solutions: int
) -> str | None:
    """The other answer that every one of the teacher's solutions gives, if there is one."""

    def contradiction(reply: Reply, earlier: Verifier | None) -> Verifier | None:
        if reply.cut_off or verifier.verify(reply.text, rendered).passed:
            return None
        rival = earlier or verifier.rival(reply.text)
        return rival if rival and rival.verify(reply.text, rendered).passed else None

    if models.batched("teacher"):
        await gather(*(models.ask("teacher", rendered, sample=sample) for sample in range(solutions)))
    rival = None
    for sample in range(solutions):
        reply = await models.ask("teacher", rendered, sample=sample)
        if (rival := await asyncio.to_thread(contradiction, reply, rival)) is None:
            break
    return rival.plain_answer() if rival else None
