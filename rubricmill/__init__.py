"""Raw prompts in; RL-ready shards and their reward out."""

import importlib
from typing import TYPE_CHECKING

from rubricmill.core.version import __version__

if TYPE_CHECKING:
    from rubricmill.pipeline import Pipeline

__all__ = ["Pipeline", "__version__"]

_PUBLIC_MODULES = ("answers", "checks", "deployment", "errors", "reward", "scaffolds", "verifiers")


def __getattr__(name: str) -> object:
    # On demand, since a trainer imports this package too, and needs only the reward.
    if name == "Pipeline":
        return importlib.import_module("rubricmill.pipeline").Pipeline
    if name in _PUBLIC_MODULES:
        return importlib.import_module(f"rubricmill.{name}")
    raise AttributeError(f"module 'rubricmill' has no attribute '{name}'")
