"""Raw prompts in; RL-ready shards and their reward out."""

__version__ = "0.1.0"
