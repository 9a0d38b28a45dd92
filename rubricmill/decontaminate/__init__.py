"""Keeping benchmark items out of the dataset."""

from rubricmill.decontaminate.clean import CleanPrompts
from rubricmill.decontaminate.index import BenchmarkIndex

__all__ = ["BenchmarkIndex", "CleanPrompts"]
