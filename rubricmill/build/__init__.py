"""A build: the stages of one recipe, run in order under one lock and one budget."""

from rubricmill.build.build import Build
from rubricmill.build.run import Run

__all__ = ["Build", "Run"]
