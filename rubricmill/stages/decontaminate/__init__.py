"""Keeping benchmark items out of the dataset."""

from rubricmill.stages.decontaminate.clean import CleanPrompts
from rubricmill.stages.decontaminate.index import BenchmarkIndex, benchmark_origins

__all__ = ["BenchmarkIndex", "CleanPrompts", "benchmark_origins"]
