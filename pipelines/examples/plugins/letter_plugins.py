"""A writer, a check and a filter for a set of letters of advice."""

import re
from typing import Any


def write(prompt: Any, pairs: list[tuple[str, str]]) -> list[dict[str, str]]:
    """`pairs` are (better, worse) responses. This one needs neither argument: it is a fixed checklist."""
    return [
        {"text": "Lays out steps in the order in which they are taken.", "tier": "essential"},
        {"text": "Explains the cause behind its advice."},
        {"text": "Illustrates the point with a concrete case."},
        {"text": "Keeps a warm tone.", "tier": "optional"},
        {"text": "Quotes a statistic that nothing supports.", "kind": "pitfall"},
    ]


def has_no_placeholder(response: str) -> bool:
    """Leaves no placeholder in square brackets, such as [Your Name]."""
    return re.search(r"\[[A-Z][\w ]*\]", response) is None


def drop_tone(criterion: Any, verdicts: dict[str, str]) -> str | None:
    if "tone" in criterion.text and len(set(verdicts.values())) == 1:
        return "it is about tone, and tells no responses apart"
    return None
