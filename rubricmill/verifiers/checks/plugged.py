"""Users' own checks."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rubricmill.core.errors import InputError
from rubricmill.core.plugins import PluginRegistry, blaming, load_plugin
from rubricmill.core.records import Check


@dataclass(frozen=True)
class OwnCheck:
    name: str
    function: Callable[[str], object]

    def holds(self, response: str) -> bool:
        with blaming(self.name):
            verdict = self.function(response)
        if verdict not in (True, False):
            raise InputError(f"`{self.name}` must return True or False, not {type(verdict).__name__}.")
        return bool(verdict)


OWN = PluginRegistry(
    "RUBRICMILL_CHECKS", lambda name, folder: OwnCheck(name, load_plugin(name, folder, takes=("response",)))
)


def plug_in(name: str, folder: Path) -> Check:
    """Let this process run the function, and return the check that names it."""
    stored, sha256 = OWN.identify(OWN.allow(name, folder))
    return Check(name=stored, arguments=json.dumps({"sha256": sha256}))
