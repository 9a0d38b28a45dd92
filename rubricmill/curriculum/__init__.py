"""The curriculum: which measured prompts ship, on which side of the split, and in what order."""

from rubricmill.curriculum.feedback import FlatCriterion
from rubricmill.curriculum.selection import Selection, choose, fingerprint

__all__ = ["FlatCriterion", "Selection", "choose", "fingerprint"]
