"""What is asked of the judge besides grading: comparisons, and the trial that comes before all else."""

from rubricmill.judging.need import wants_rubric

__all__ = ["wants_rubric"]
