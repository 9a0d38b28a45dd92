"""Rubrics: written from contrast, filtered on some responses and certified on others."""

from rubricmill.rubrics.draft import DraftRubrics
from rubricmill.rubrics.tested import TestedRubrics

__all__ = ["DraftRubrics", "TestedRubrics"]
