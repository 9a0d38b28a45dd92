"""How well the judge, with and without rubrics, agrees with labelled pairs that it was not shown."""

from rubricmill.build.aside import Waiting
from rubricmill.evaluation.arms import ARMS
from rubricmill.evaluation.results import ArmResult
from rubricmill.evaluation.run import evaluate, result_file

__all__ = ["ARMS", "ArmResult", "Waiting", "evaluate", "result_file"]
