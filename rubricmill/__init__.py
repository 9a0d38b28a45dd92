"""Raw prompts in; RL-ready shards and their reward out."""

from typing import TYPE_CHECKING

from rubricmill.core.version import __version__

if TYPE_CHECKING:
    from rubricmill.pipeline import Pipeline

__all__ = ["Pipeline", "__version__"]


def __getattr__(name: str) -> object:
    # On demand, since a trainer imports this package too, and needs only the reward.
    if name == "Pipeline":
        from rubricmill.pipeline import Pipeline

        return Pipeline
    raise AttributeError(f"module 'rubricmill' has no attribute '{name}'")
