"""Benchmarks, and how leaks of them are found."""

from rubricmill.recipe.section import Section


class Benchmark(Section):
    pass


class Decontaminate(Section):
    pass
