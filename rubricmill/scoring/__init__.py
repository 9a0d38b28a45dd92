"""The one scorer, which both a build and a trainer call."""

from rubricmill.answers.thinking import visible_text
from rubricmill.scoring.formulas import combine, credit
from rubricmill.scoring.grades import Grades, Score, Verdict, criterion_key
from rubricmill.scoring.grading import grade, score
from rubricmill.scoring.judge import judge_estimate
from rubricmill.scoring.spec import RewardSpec, make_spec, scorer_fingerprint

__all__ = [
    "Grades",
    "RewardSpec",
    "Score",
    "Verdict",
    "combine",
    "credit",
    "criterion_key",
    "grade",
    "judge_estimate",
    "make_spec",
    "score",
    "scorer_fingerprint",
    "visible_text",
]
