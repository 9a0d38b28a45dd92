"""Hard rules that code decides. A check is a name with typed arguments, and is never executed."""

import json
from functools import lru_cache
from typing import Any

from rubricmill.core.records import Check
from rubricmill.verifiers.checks import counts, formats, language, patterns, wording  # noqa: F401 (they define the rules)
from rubricmill.verifiers.checks.plugged import PluggedRule, is_plugged, plugged_rule
from rubricmill.verifiers.checks.rule import RULES, Rule, build_rule

__all__ = ["catalogue", "follows"]


def follows(instruction_id: str, response: str, **kwargs: Any) -> bool:
    """Whether the response obeys the rule. A blank response obeys none.

    Raises ValueError for an unknown id or bad arguments. Arguments that are None or NaN are ignored.
    """
    return _obeys(build_rule(instruction_id, kwargs), response or "")


def holds(check: Check, response: str) -> bool:
    return _obeys(_rule_of(check), response)


def validate(check: Check) -> None:
    """Raise ValueError, saying what is wrong, unless the check can be run."""
    _rule_of(check)


def catalogue() -> str:
    """A line for each kind of check: its name, arguments and meaning."""
    return "\n".join(f"{name}({rule.signature()}): {rule.__doc__}" for name, rule in RULES.items())


def _obeys(rule: Rule | PluggedRule, response: str) -> bool:
    return bool(response.strip()) and rule.holds(response)


def _rule_of(check: Check) -> Rule | PluggedRule:
    return plugged_rule(check) if is_plugged(check) else _bundled_rule(check)


@lru_cache(maxsize=4096)
def _bundled_rule(check: Check) -> Rule:
    try:
        arguments = json.loads(check.arguments)
    except ValueError:
        arguments = None
    if not isinstance(arguments, dict):
        raise ValueError(f"The arguments of the check `{check.name}` are not a JSON object.")
    return build_rule(check.name, arguments)
