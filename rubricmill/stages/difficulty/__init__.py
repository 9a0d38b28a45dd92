"""Difficulty: how the policy fares on each prompt, and hints for those that it never solves."""

from rubricmill.stages.difficulty.stage import MeasuredDifficulty

__all__ = ["MeasuredDifficulty"]
