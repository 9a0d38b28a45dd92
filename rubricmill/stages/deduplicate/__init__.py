"""Merges the copies of a prompt, and gives near twins one family."""

from rubricmill.stages.deduplicate.stage import UniquePrompts

__all__ = ["UniquePrompts"]
