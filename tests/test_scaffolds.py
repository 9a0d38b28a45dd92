import math

import pytest

from rubricmill.scaffolds import scaffold, share_shown

PROMPT = [{"role": "user", "content": "Explain tides."}]
RUBRIC = [
    {"criterion": "Names the Moon.", "points": 3.0},
    {"criterion": "Names the Sun.", "points": 1.0},
    {"criterion": "Explains two tides a day.", "points": 2.0},
    {"criterion": "Blames the wind.", "points": -2.0},
]


def shown(messages):
    return {item["criterion"] for item in RUBRIC if item["criterion"] in messages[0]["content"]}


@pytest.mark.parametrize(("rollout", "progress"), [(0, 0.0), (3, 0.19), (7, 0.0), (0, 0.2), (2, 0.23)])
def test_the_share_is_ruscarls(rollout, progress):
    expected = (7 - rollout) / 7 / (1 + math.exp(125 * (progress - 0.2)))
    assert share_shown(rollout, 8, progress) == pytest.approx(expected)


def test_a_group_of_one_and_a_steep_decay_show_nothing():
    assert share_shown(0, 1, 0.0) == share_shown(0, 8, 1.0, steepness=1e6) == 0


def test_a_step_number_is_not_taken_for_progress():
    with pytest.raises(ValueError, match="share of training"):
        share_shown(0, 8, 40)


def test_the_share_of_criteria_is_shown_and_the_seed_picks_which():
    assert scaffold(PROMPT, RUBRIC, 0.1) == PROMPT
    halves = [frozenset(shown(scaffold(PROMPT, RUBRIC, 0.5, seed=seed))) for seed in range(10)]
    assert {len(half) for half in halves} == {2}
    assert len(set(halves)) > 1


def test_a_pitfall_is_shown_as_a_thing_to_avoid_and_the_prompt_is_left_alone():
    prompt = [{"role": "system", "content": "Be brief."}, *PROMPT]
    system, user = scaffold(prompt, RUBRIC, 1.0)
    wanted, avoided = system["content"].split("none of these")
    assert wanted.startswith("Be brief.")
    assert "Names the Moon." in wanted
    assert "Blames the wind." in avoided
    assert (user, prompt[0]["content"]) == (PROMPT[0], "Be brief.")
