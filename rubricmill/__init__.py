"""Raw prompts in; RL-ready shards and their reward out."""

from rubricmill.core.version import __version__

__all__ = ["__version__"]
