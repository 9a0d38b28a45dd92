"""A build: the stages of one recipe, run in order under one lock and one budget."""

from rubricmill.build.session import Build

__all__ = ["Build"]
