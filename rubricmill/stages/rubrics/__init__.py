"""Rubrics: written from contrast, filtered on some responses and certified on others."""

from rubricmill.stages.rubrics.draft import DraftRubrics
from rubricmill.stages.rubrics.tested import TestedRubrics

__all__ = ["DraftRubrics", "TestedRubrics"]
