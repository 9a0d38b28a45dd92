"""Keeping benchmark items out of the dataset."""

from rubricmill.stages.decontaminate.clean import CleanPrompts
from rubricmill.stages.decontaminate.index import BenchmarkIndex

__all__ = ["BenchmarkIndex", "CleanPrompts"]
