"""What routing adds to a prompt, once its verifiers are known."""

from collections.abc import Sequence
from typing import Literal

from rubricmill.core.records import Message, Prompt, Record, VerifierEntry
from rubricmill.verifiers import Verifier
from rubricmill.verifiers.kinds import entry_of


class Route(Record):
    id: str
    kind: Literal["verifiable", "open_ended"]
    verifiers: list[VerifierEntry]
    rendered: list[Message]
    flags: list[str]
    domain: str
    reference: str | None


def route_of(prompt: Prompt, verifiers: Sequence[Verifier], domain: str, system: str | None) -> Route:
    # An answer that no verifier compares is still one good response.
    unscored = None if any(verifier.plain_answer() for verifier in verifiers) else prompt.real_answer
    return Route(
        id=prompt.id,
        kind="verifiable" if verifiers else "open_ended",
        verifiers=[entry_of(verifier) for verifier in verifiers],
        rendered=_instructed(_with_system(prompt, system), verifiers),
        flags=[flag for verifier in verifiers for flag in verifier.routing_flags(prompt)],
        domain=domain,
        reference=unscored if prompt.reference is None else prompt.reference,
    )


def _with_system(prompt: Prompt, system: str | None) -> Prompt:
    if not system:
        return prompt
    messages = prompt.messages
    if messages[0].role == "system":
        system, messages = f"{system}\n\n{messages[0].content}", messages[1:]
    return prompt.model_copy(update={"messages": [Message(role="system", content=system), *messages]})


def _instructed(prompt: Prompt, verifiers: Sequence[Verifier]) -> list[Message]:
    if any(verifier.forbids_instructions for verifier in verifiers):
        return prompt.messages
    *earlier, last = prompt.messages
    wanted = (verifier.format_instruction(prompt) for verifier in verifiers)
    # Shards that are read as a source have theirs already.
    instructions = [sentence for sentence in wanted if sentence and sentence not in last.content]
    return [*earlier, Message(role=last.role, content="\n\n".join([last.content, *instructions]))]
