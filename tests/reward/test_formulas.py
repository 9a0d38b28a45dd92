import pytest
from hypothesis import given
from hypothesis import strategies as st

from rubricmill.core.records import Criterion
from rubricmill.reward.formulas import combine
from rubricmill.reward.grades import Grades
from testbed.specs import COMMA_FREE, FOUR, NO_COMMA, RUBRIC, spec_for

BASE = spec_for(RUBRIC)
ANSWERED = spec_for(RUBRIC, verifiers=[FOUR])
CHECKED = Criterion(text="No commas", kind="hard_rule", check=NO_COMMA)


def scored(spec, *verdicts, **grades):
    return combine(spec, Grades(verdicts=list(verdicts), **grades))


def test_the_default_by_hand():
    # The criteria give (3 + 0.5 - 1) / 4, which is averaged with the rating.
    assert scored(BASE, "met", "partly", "met", rating=0.8) == pytest.approx((0.625 + 0.8) / 2)
    assert scored(ANSWERED, "met", "partly", "met", rating=0.8, correct=True) == pytest.approx(
        0.5 + 0.7125 / 2
    )
    assert scored(spec_for(RUBRIC, {"rating_share": 0}), "met", "not_met", "not_met", rating=0.1) == 0.75
    assert scored(spec_for(), rating=0.37) == 0.37


def test_the_published_formulas_by_hand():
    healthbench = spec_for(RUBRIC, {"formula": "healthbench"})
    assert scored(healthbench, "met", "not_met", "met", rating=1) == (3 - 1) / 4
    assert scored(healthbench, "not_met", "not_met", "met", rating=1) == -1 / 4
    dr_sci = ANSWERED.model_copy(update={"formula": "dr_sci"})
    assert scored(dr_sci, "met", "not_met", "not_met", correct=True) == pytest.approx((4 + 0.7 + 0.9) / 6.3)
    assert scored(dr_sci, "not_met", "not_met", "not_met", correct=False, empty=True) == 0


def test_junk_earns_nothing_by_avoiding_pitfalls_and_little_by_obeying_checks():
    assert scored(BASE, "not_met", "not_met", "not_met", rating=0) == 0
    assert scored(spec_for(RUBRIC[2:]), "not_met", rating=0) == 0
    assert scored(spec_for([*RUBRIC, CHECKED]), "not_met", "not_met", "not_met", "met", rating=0) == 0.05


def test_a_judged_hard_rule_weighs_double_and_does_not_gate():
    spec = spec_for([Criterion(text="a", kind="hard_rule"), Criterion(text="b")], {"rating_share": 0})
    assert scored(spec, "not_met", "met") == pytest.approx(1 / 3)


def test_failing_responses_still_differ():
    faulty = [scored(BASE, "not_met", "not_met", "met", rating=rating) for rating in (0.05, 0.1)]
    assert 0 < faulty[0] < faulty[1] < scored(BASE, "not_met", "not_met", "not_met", rating=0.1)
    better = scored(ANSWERED, "met", "met", "not_met", rating=0.5, correct=False)
    assert better > scored(ANSWERED, "met", "not_met", "not_met", rating=0.5, correct=False) > 0
    checks_only = spec_for(verifiers=[COMMA_FREE])
    assert scored(checks_only, correct=False, progress=0.5) > scored(checks_only, correct=False) == 0


VERDICT = st.sampled_from(["met", "partly", "not_met", "undecidable"])
CRITERIA = st.lists(
    st.builds(
        Criterion,
        text=st.just("c"),
        kind=st.sampled_from(["hard_rule", "principle", "pitfall"]),
        weight=st.floats(0.01, 10),
    ),
    min_size=1,
    max_size=5,
)


def judged(data, criteria):
    return [data.draw(VERDICT) for _ in criteria], data.draw(st.floats(0, 1))


@given(st.data(), CRITERIA, st.floats(0, 1), st.booleans())
def test_a_response_that_fails_code_never_outranks_one_that_passes(data, criteria, share, answered):
    spec = (ANSWERED if answered else BASE).model_copy(
        update={"criteria": [*criteria, CHECKED], "rating_share": share}
    )
    verdicts, rating = judged(data, criteria)
    passing = scored(spec, *verdicts, "met", rating=rating, correct=True if answered else None)
    verdicts, rating = judged(data, criteria)
    failing = [scored(spec, *verdicts, "not_met", rating=rating, correct=True if answered else None)]
    failing += [scored(spec, *verdicts, "met", rating=rating, correct=False)] * answered
    assert 0 <= min(failing) <= max(failing) < passing <= 1


@given(st.data(), CRITERIA, st.sampled_from(["gated", "healthbench", "dr_sci"]))
def test_confusing_the_judge_never_pays(data, criteria, formula):
    spec = BASE.model_copy(update={"criteria": criteria, "formula": formula})
    verdicts, rating = judged(data, criteria)
    confused = scored(spec, "undecidable", *verdicts[1:], rating=rating)
    assert confused <= scored(spec, *verdicts, rating=rating)
