"""One thing that the demo shows, as plain text for any terminal."""

from dataclasses import dataclass
from typing import Any

from rubricmill.core.text import clipped

_LONGEST = 500

Values = dict[str, Any]


@dataclass(frozen=True)
class Columns:
    rows: list[list[str]]
    headings: list[str] | None = None
    """Without them, the first cell of each row is its label."""


@dataclass(frozen=True)
class Scene:
    title: str
    parts: list[str | Columns]
    prompt_id: str | None = None
    """The prompt that it is about, for `explain`."""


def not_seen(title: str, why: str) -> Scene:
    """Sampling differs between machines, and the user may have edited the files."""
    return Scene(title, [f"Not in this run: {why}."])


def excerpt(text: str) -> str:
    return clipped("\n".join(line for line in text.splitlines() if line.strip()), _LONGEST)


def question_of(prompt: Values) -> str:
    return excerpt(prompt["messages"][-1]["content"])
