"""Finds benchmark items in texts: copies, twins and restatements."""

from rubricmill.stages.shared.leaks.finder import LeakFinder
from rubricmill.stages.shared.leaks.items import BenchmarkItem

__all__ = ["BenchmarkItem", "LeakFinder"]
