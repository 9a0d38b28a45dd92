"""What is asked of the judge besides grading: comparisons, and the trial that comes before all else."""
