"""A local page for finding the rows of a build, and for approving and editing its rubrics."""

from rubricmill.workbench.review.server import reviewing

__all__ = ["reviewing"]
