import asyncio

import pytest

from rubricmill.models import Models, silence
from rubricmill.recipe.models import ModelRoles
from testbed.model_server import Fault, ModelServer, completion
from tests.models.clients import ask_many, client, in_turn

PRICES = {"input": 1000, "output": 1000}


@pytest.mark.parametrize("lost", [Fault(disconnect=True), completion("Fine.") | {"usage": None}])
def test_a_worst_case_counts_against_the_budget_and_not_as_spent(tmp_path, lost):
    with ModelServer(in_turn(lost, "Fine.")) as server:
        ask_many(models := client(server, tmp_path, prices=PRICES, max_tokens=500), 2)
    (charged,), spent = models.usage(), models.bills()[-1].total()
    answered = spent.calls - 1
    assert (spent.unreported_calls, spent.tokens) == (1, answered * 8)
    assert spent.dollars == pytest.approx(answered * 0.008)
    assert spent.tokens + spent.unreported_tokens == charged.prompt_tokens + charged.reply_tokens
    assert f"up to {spent.unreported_tokens} more" in spent.doubt


def test_dollars_are_not_made_up_for_a_model_with_no_prices(tmp_path):
    with ModelServer(lambda body: "Fine.") as server:
        ask_many(models := client(server, tmp_path), 1)
        assert str(models.bills()[-1].total()) == "1 model call, 8 tokens"
        ask_many(models := client(server, tmp_path, model="priced", prices=PRICES), 2)
    assert models.bills()[-1].total().price == "$0.02 and more"


def test_a_silent_server_is_named_while_it_is_waited_for(tmp_path, monkeypatch):
    monkeypatch.setattr(silence, "FIRST_SECONDS", 0.05)
    lines = []

    async def once_it_is_told_of(body):
        while not any("Requests waiting: 3." in line for line in lines):
            await asyncio.sleep(0.01)
        return "Fine."

    with ModelServer(once_it_is_told_of) as server:
        roles = ModelRoles.model_validate({"default": {"base_url": server.url, "model": "m", "timeout": 20}})
        replies = ask_many(Models(roles, cache=tmp_path, log=lines.append), 3)
    assert [reply.text for reply in replies] == ["Fine."] * 3
    assert lines[-1].startswith("The server of `m` has given no reply for")
    assert "given up after 20 s" in lines[-1]
