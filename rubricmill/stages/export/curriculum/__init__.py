"""The curriculum: which measured prompts ship, on which side of the split, and in what order."""

from rubricmill.stages.export.curriculum.feedback import FlatCriterion
from rubricmill.stages.export.curriculum.selection import Selection, choose, fingerprint
from rubricmill.stages.export.curriculum.splits import SideUnfinished, keep_splits

__all__ = ["FlatCriterion", "Selection", "SideUnfinished", "choose", "fingerprint", "keep_splits"]
