"""What the writer is shown besides a prompt and its responses."""

from dataclasses import dataclass
from typing import Literal

from rubricmill.core.templates import Templates

Ask = Literal["final_answer", "facts", "steps"]
_LABELS = ("guidance", "house_rules", "attached", "own_rubrics", "reference", "passages", "process")
TEMPLATES = tuple(f"note_{label}" for label in _LABELS)


@dataclass(frozen=True)
class Note:
    """Some material, and what to do with it."""

    label: str
    instruction: str
    text: str
    asks: Ask | None = None
    """The field that it adds to the writer's reply."""


def note_of(templates: Templates, label: str, text: str, asks: Ask | None = None, **values: object) -> Note:
    return Note(label, templates.render(f"note_{label}", **values), text, asks)
