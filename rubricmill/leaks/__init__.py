"""Finds benchmark items in texts: copies, twins and restatements."""

from rubricmill.leaks.finder import LeakFinder
from rubricmill.leaks.items import BenchmarkItem

__all__ = ["BenchmarkItem", "LeakFinder"]
