"""Drafted rules as a file of house rules, with their evidence in comments."""

from pathlib import Path

import yaml

from rubricmill.core.errors import InputError
from rubricmill.core.files import write_text
from rubricmill.stages.rubrics.inputs.house_rules import HOUSE_RULES_VERSION
from rubricmill.workbench.house_rules.drafting import DraftedRules


def write_rules(drafted: DraftedRules, path: Path) -> None:
    lines = [
        f"# Model-written from {drafted.drawn_from} labelled pairs, and measured on "
        f"{drafted.longer_wins.pairs} others.",
        "# Rules that agree with no more than half are commented out. Read them all before you use them.",
        f"version: {HOUSE_RULES_VERSION}",
        "principles:",
    ]
    for rule in drafted.rules:
        quoted = yaml.safe_dump(rule.text, default_style='"', allow_unicode=True, width=10_000).strip()
        lines += [f"  # {rule.evidence}", f"  {'' if rule.holds else '# '}- {quoted}"]
    try:
        write_text(path, "\n".join(lines) + "\n")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Name another file.") from None
