"""How well the judge, with and without rubrics, agrees with labelled pairs that it was not shown."""

from rubricmill.workbench.evaluate.arms import ARMS
from rubricmill.workbench.evaluate.results import ArmResult
from rubricmill.workbench.evaluate.run import evaluate, result_file

__all__ = ["ARMS", "ArmResult", "evaluate", "result_file"]
