import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rubricmill.stages.difficulty import posterior
from rubricmill.stages.difficulty.stopping import stopping_rule
from testbed.stopping import outcome, spread

KEEP = (0.1, 0.9)


def test_sixteen_rollouts_cost_two_fifths_less_and_lose_under_two_points():
    rates = spread(0.5, 0.5)[5::10]
    calls, right = outcome(stopping_rule(16, KEEP).still_needed, rates, KEEP)
    _, fixed = outcome(lambda passes, rollouts: 16 - rollouts, rates, KEEP)
    assert calls < 0.6 * 16
    assert fixed - right < 0.02


def test_a_mixed_start_settles_the_band_and_a_run_of_failures_does_not():
    rule = stopping_rule(8, KEEP)
    assert rule.still_needed(passes=0, rollouts=0) == 3
    assert rule.still_needed(passes=1, rollouts=3) == 0
    assert rule.still_needed(passes=0, rollouts=7) == 1


@given(
    most=st.sampled_from([0, 1, 2, 5, 16]),
    keep=st.sampled_from([KEEP, (0.0, 0.5), (0.5, 0.5), (0.2, 1.0)]),
    outcomes=st.lists(st.booleans(), min_size=16, max_size=16),
)
def test_drawing_several_at_once_stops_where_drawing_singly_would(most, keep, outcomes):
    rule, at_once, singly = stopping_rule(most, keep), 0, 0
    while more := rule.still_needed(sum(outcomes[:at_once]), at_once):
        at_once += more
    while rule.still_needed(sum(outcomes[:singly]), singly):
        singly += 1
    assert min(most, 3) <= at_once == singly <= most


def test_the_interval_holds_the_true_rate_about_nine_times_in_ten():
    draw = np.random.default_rng(0)
    rates = draw.beta(0.5, 0.5, 3000)
    intervals = np.array([posterior.interval(int(passes), 8) for passes in draw.binomial(8, rates)])
    assert 0.88 < np.mean((intervals[:, 0] <= rates) & (rates <= intervals[:, 1])) < 0.96


def test_a_group_tells_less_about_a_rate_that_is_already_well_known():
    assert posterior.mutual_information(2, 4) > posterior.mutual_information(8, 16) > 0


@pytest.mark.parametrize(("ease", "level"), [(1.0, 1), (0.85, 1), (0.5, 3), (0.1, 5), (0.0, 5)])
def test_levels(ease, level):
    assert posterior.level_of(ease) == level
