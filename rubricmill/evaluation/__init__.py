"""How well the judge, with and without rubrics, agrees with labelled pairs that it was not shown."""

from rubricmill.evaluation.arms import ARMS
from rubricmill.evaluation.results import ArmResult, Evaluation
from rubricmill.evaluation.run import Waiting, evaluate, result_file

__all__ = ["ARMS", "ArmResult", "Evaluation", "Waiting", "evaluate", "result_file"]
