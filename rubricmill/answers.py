"""Final answers: whether a response gives one, and whether two mean the same."""

from rubricmill.verifiers.answers import equivalent, matches

__all__ = ["equivalent", "matches"]
