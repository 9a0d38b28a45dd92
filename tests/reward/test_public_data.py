import pytest

from testbed import public_verdicts


def agreement(verdicts):
    same = [ours == theirs for ours, theirs, _, _ in verdicts]
    return sum(same) / len(same)


@pytest.mark.integration
def test_checks_agree_with_ifeval(public_data):
    assert agreement(public_verdicts.ifeval(public_data)) >= 0.99


@pytest.mark.integration
def test_answers_agree_with_gsm8k(public_data):
    assert agreement(public_verdicts.gsm8k(public_data)) >= 0.995


@pytest.mark.integration
def test_answers_differ_from_math_rollouts_only_where_its_verdict_is_wrong(public_data):
    assert agreement(public_verdicts.math_rollouts(public_data)) >= 0.99
    differing = {
        shown[0]
        for ours, theirs, _, shown in public_verdicts.math_rollouts_as_written(public_data)
        if ours != theirs
    }
    # It fails \boxed{4:30 \text{ p.m.}} and \boxed{10000}.
    assert differing == {r"\text{4:30 p.m.}", "10{,}000"}


@pytest.mark.integration
def test_humaneval_solutions_pass_and_empty_bodies_fail(public_data):
    assert agreement(public_verdicts.humaneval(public_data)) == 1
