import asyncio
import random

import pytest

from rubricmill.core.errors import InputError, Pending
from rubricmill.models import CallEstimate, Cost, Reply
from testbed.model_server import Fault, ModelServer, completion, error
from tests.models.clients import ask_many, client, echo, outcomes

PRICES = {"input": 1000, "output": 1000}


def faulty(seed):
    draws = random.Random(seed)
    return lambda body: Fault(500) if draws.random() < 0.2 else "word " * draws.randint(1, 80)


@pytest.mark.parametrize(("unit", "cap"), [("calls", 300), ("tokens", 20_000), ("dollars", 20)])
def test_the_cap_holds_at_concurrency_256_and_is_nearly_used(tmp_path, unit, cap):
    with ModelServer(faulty(1), delay=0.005) as server:
        models = client(server, tmp_path, budget={unit: cap}, concurrency=256, max_tokens=100, prices=PRICES)
        replies = ask_many(models, 600)
    spent = {"calls": len(server.requests), "tokens": server.tokens, "dollars": server.tokens / 1000}[unit]
    assert 0.98 * cap <= spent <= cap
    assert {reply.reason for reply in replies if not isinstance(reply, Reply)} == {"budget"}


def test_the_allowance_outlasts_a_process_and_is_new_after_the_build(tmp_path):
    with ModelServer(echo) as server:
        ask_many(client(server, tmp_path, budget={"calls": 5}), 3)
        models = client(server, tmp_path, budget={"calls": 5})
        assert models.affords(Cost(calls=2)) and not models.affords(Cost(calls=3))
        ask_many(models, 20)
        assert len(server.requests) == 5
        models.end_build()
        assert sum(isinstance(reply, Reply) for reply in ask_many(models, 20)) == 10


def test_a_request_in_flight_is_charged_in_full_before_it_is_answered(tmp_path):
    def answer(body):
        after_a_crash = client(server, tmp_path, budget={"tokens": 2000}, max_tokens=1000)
        return str(after_a_crash.affords(Cost(tokens=1000)))

    with ModelServer(answer) as server:
        models = client(server, tmp_path, budget={"tokens": 2000}, max_tokens=1000)
        assert ask_many(models, 1)[0].text == "False"
    assert models.affords(Cost(tokens=1900))


def test_a_request_that_timed_out_may_have_been_billed(tmp_path):
    with ModelServer(lambda body: asyncio.sleep(60)) as server:
        models = client(server, tmp_path, budget={"tokens": 2500}, max_tokens=1000, timeout=0.02)
        assert isinstance(ask_many(models, 1)[0], Pending)
    assert models.usage()[0].calls == 2


def test_a_budget_too_small_for_one_request_says_so(tmp_path):
    models = client(None, tmp_path, batch="files", budget={"tokens": 3000})
    assert ask_many(models, 1)[0].reason == "budget"
    assert "lower models.policy.max_tokens" in models.warnings[0]


def test_usage_is_kept_by_stage_and_priced_from_the_recipe(tmp_path):
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 60}}
    with ModelServer(lambda body: completion("ok") | {"usage": usage}) as server:
        prices = {"input": 2, "cached_input": 1, "output": 10}
        models = client(server, tmp_path, prices=prices, roles={"judge": {"model": "unpriced"}})
        with models.calling("responses"):
            ask_many(models, 3)
        with models.calling("rubrics"):
            ask_many(models, 1, "judge")
    policy, judge = client(server, tmp_path).usage()
    assert (policy.stage, policy.calls, policy.prompt_tokens, policy.reply_tokens) == (
        "responses",
        3,
        300,
        30,
    )
    assert policy.dollars == pytest.approx(3 * (40 * 2 + 60 * 1 + 10 * 10) / 1e6)
    assert (judge.stage, judge.model, judge.dollars) == ("rubrics", "unpriced", None)


def test_a_reply_without_usage_is_not_free(tmp_path):
    with ModelServer(lambda body: completion("x" * 50) | {"usage": None}) as server:
        models = client(server, tmp_path)
        ask_many(models, 1)
    assert models.usage()[0].reply_tokens == 50


def test_estimates_give_a_range_and_an_unknown_price_stays_unknown(tmp_path):
    models = client(None, tmp_path, batch="files", prices=PRICES, roles={"judge": {"model": "unpriced"}})
    low, high = models.cost([CallEstimate("policy", 2, 8, 100, 50)])
    assert (low.calls, low.tokens, low.dollars) == (2, 300, pytest.approx(0.3))
    assert high.calls == 8 and high.tokens > 8 * 150
    assert models.cost([CallEstimate("policy", 1, 1, 9), CallEstimate("judge", 1, 1, 9)])[0].dollars is None


def test_estimates_learn_how_long_a_role_s_replies_are(tmp_path):
    with ModelServer(lambda body: "x" * 7996) as server:
        models = client(server, tmp_path)
        ask_many(models, 20)
    assert models.cost([CallEstimate("policy", 1, 1, 0)])[0].tokens == 2000


def test_a_dollar_budget_needs_prices(tmp_path):
    with pytest.raises(InputError, match=r"price of `n`.*models\.judge"):
        client(
            None,
            tmp_path,
            batch="files",
            prices=PRICES,
            budget={"dollars": 1},
            roles={"judge": {"model": "n"}},
        )


@pytest.mark.parametrize(
    "fault",
    [
        error(429, "You exceeded your quota.", type="insufficient_quota"),
        error(429, "Out of funds.", code="project_spend_limit_exceeded"),
        error(402, "Add credit."),
        Fault(429, headers={"retry-after": "86400"}),
    ],
)
def test_an_exhausted_quota_leaves_rows_pending_and_is_not_hammered(tmp_path, fault):
    with ModelServer(lambda body: fault) as server:
        models = client(server, tmp_path, concurrency=2)
        replies = outcomes(models, *(models.ask("judge", str(number)) for number in range(50)))
    assert {reply.reason for reply in replies} == {"quota"}
    assert len(server.requests) <= 2
