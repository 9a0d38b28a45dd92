"""Users' own checks. A dataset only names one: it runs where the recipe, or the trainer, names it too."""

import json
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rubricmill.core.errors import InputError
from rubricmill.core.plugins import blaming, load_plugin, plugin_fingerprint
from rubricmill.core.records import Check

VARIABLE = "RUBRICMILL_CHECKS"
_PREFIX = "plugin:"


class NotAllowed(InputError, ValueError):
    """A dataset names code that the user has not."""


@dataclass(frozen=True)
class PluggedRule:
    name: str
    function: Callable[[str], object]
    check: Check

    def holds(self, response: str) -> bool:
        with blaming(self.name):
            verdict = self.function(response)
        if verdict not in (True, False):
            raise InputError(f"`{self.name}` must return True or False, not {type(verdict).__name__}.")
        return bool(verdict)


_named: dict[str, PluggedRule] = {}


def is_plugged(check: Check) -> bool:
    return check.name.startswith(_PREFIX)


def plug_in(name: str, folder: Path) -> Check:
    """Let this process run the function, and return the check that names it."""
    function = load_plugin(name, folder, takes=("response",))
    source = {"sha256": plugin_fingerprint(name, folder)[1]}
    check = Check(name=_check_name(name), arguments=json.dumps(source))
    _named[check.name] = PluggedRule(name, function, check)
    return check


def plugged_rule(check: Check) -> PluggedRule:
    if check.name not in _named:
        allowed = {
            _check_name(name.strip()): name.strip() for name in os.environ.get(VARIABLE, "").split(",")
        }
        name = check.name.removeprefix(_PREFIX)
        if not name or check.name not in allowed:
            raise NotAllowed(
                f"This row's reward needs the Python function {name!r}, and a dataset may not choose what "
                f"code runs here. If you have read that function and trust it, put its file on PYTHONPATH "
                f"and add its name to {VARIABLE}, with commas between names."
            )
        plug_in(allowed[check.name], Path.cwd())
    rule = _named[check.name]
    if rule.check != check:
        warnings.warn(
            f"The file of `{rule.name}` is not the one that the dataset was built with.", stacklevel=2
        )
    return rule


def _check_name(name: str) -> str:
    module, colon, function = name.partition(":")
    return f"{_PREFIX}{module.removesuffix('.py').replace('/', '.')}{colon}{function}"
