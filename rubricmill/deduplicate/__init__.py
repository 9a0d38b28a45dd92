"""Merges the copies of a prompt, and gives near twins one family."""

from rubricmill.deduplicate.stage import UniquePrompts

__all__ = ["UniquePrompts"]
