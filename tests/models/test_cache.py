import asyncio
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from rubricmill.core.errors import InputError, ModelError, Pending, RunError
from rubricmill.models import gather
from testbed.model_server import ModelServer, completion
from tests.models.clients import GRADE, Grade, ask_many, client, echo, outcomes, result


def test_a_cached_run_needs_no_server_and_no_key(tmp_path):
    with ModelServer(echo) as server:
        first = ask_many(client(server, tmp_path), 5)
    moved = client(server, tmp_path, concurrency=3, timeout=5, api_key_env="NOT_SET_ANYWHERE")
    assert ask_many(moved, 5) == first
    assert first[3].text == "PROMPT 3"


@pytest.mark.parametrize(
    "change",
    [{"model": "n"}, {"revision": 2}, {"temperature": 0.5}, {"max_tokens": 9}, {"extra_body": {"top_k": 4}}],
)
def test_what_decides_a_reply_is_in_its_key_and_in_the_identity(tmp_path, change):
    with ModelServer(echo) as server:
        before, after = client(server, tmp_path), client(server, tmp_path, **change)
        ask_many(before, 1), ask_many(after, 1)
    assert len(server.requests) == 2
    assert before.identity("policy") != after.identity("policy")


def test_identical_requests_in_flight_are_sent_once_but_samples_and_roles_differ(tmp_path):
    with ModelServer(echo, delay=0.01) as server:
        models = client(server, tmp_path)
        calls = [models.ask("policy", "same", sample=number % 2) for number in range(10)]
        replies = outcomes(models, *calls, models.ask("teacher", "same", temperature=1))
    assert [reply.text for reply in replies] == ["SAME"] * 11
    assert len(server.requests) == 3


def test_a_cancelled_request_is_taken_over_by_an_identical_one(tmp_path):
    async def run():
        first = asyncio.create_task(models.ask("policy", "same"))
        while not server.requests:
            await asyncio.sleep(0.001)
        second = asyncio.create_task(models.ask("policy", "same"))
        await asyncio.sleep(0)
        first.cancel()
        return await second

    with ModelServer(lambda body: asyncio.sleep(60) if len(server.requests) == 1 else "kept") as server:
        models = client(server, tmp_path, concurrency=1)
        assert result(models, run()).text == "kept"


def test_unusable_replies_are_replayed_in_their_build_and_asked_anew_in_the_next(tmp_path):
    with ModelServer(lambda body: "I would say seven.") as server:
        for _ in range(2):
            models = client(server, tmp_path)
            with pytest.raises(ModelError, match="no usable reply in 4 attempts"):
                result(models, models.ask_json("judge", "Grade it.", Grade))
        assert len(server.requests) == 4
        models.end_build()
        server.answer = lambda body: GRADE
        for _ in range(2):
            assert result(models, models.ask_json("judge", "Grade it.", Grade)).rating == 7
            models.end_build()
    assert len(server.requests) == 5


def test_without_spending_only_the_cache_answers(tmp_path):
    with ModelServer(echo) as server:
        models = client(server, tmp_path)
        ask_many(models, 2)
        with models.calling("plan", spend=False) as tally:
            replies = ask_many(models, 5)
    assert [isinstance(reply, Pending) for reply in replies] == [False, False, True, True, True]
    assert (tally.cached["policy"], tally.missed["policy"], len(server.requests)) == (2, 3, 2)


def test_other_weights_under_the_same_name_are_noticed_until_the_revision_changes(tmp_path):
    def warnings(weights, count, **settings):
        server.models = [{"id": "m", "root": f"/runs/{weights}"}]
        server.answer = lambda body: completion("ok") | {"model": f"m-{weights}"}
        models = client(server, tmp_path, **settings)
        ask_many(models, count)
        return models.warnings

    with ModelServer(echo) as server:
        assert warnings("one", 1) == []
        by_path, by_name = warnings("two", 2)
        assert "/runs/one" in by_path and "m-two" in by_name and "revision" in by_name
        assert warnings("two", 2, revision="two") == []


def test_with_no_cache_and_no_session_it_serves_many_threads_and_loops(recwarn):
    with ModelServer(echo) as server, ThreadPoolExecutor(4) as threads:
        models = client(server, None)
        replies = list(threads.map(lambda n: asyncio.run(models.ask("judge", f"p{n % 6}")).text, range(12)))
    assert replies == [f"P{number % 6}" for number in range(12)]
    assert len(server.requests) == 12
    assert not [warning for warning in recwarn if "nclosed" in str(warning.message)]


def test_importing_the_client_loads_nothing_heavy():
    heavy = "{'torch', 'transformers', 'polars', 'dagster', 'openai'}"
    code = f"import sys, rubricmill.models; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_newer_or_damaged_cache_is_named(tmp_path):
    path = tmp_path / "cache" / "replies.sqlite"
    path.parent.mkdir()
    sqlite3.connect(path).execute("PRAGMA user_version=99").connection.close()
    with pytest.raises(InputError, match="Upgrade"):
        client(None, tmp_path, batch="files").usage()
    path.write_bytes(b"not a database" * 100)
    with pytest.raises(RunError, match=r"replies\.sqlite"):
        client(None, tmp_path, batch="files").usage()


@pytest.mark.parametrize(
    "errors",
    [
        [ModelError("one request"), Pending("budget")],
        [Pending("budget"), Pending("batch")],
        [Pending("batch"), InputError("the key")],
    ],
)
def test_gather_lets_all_finish_and_raises_the_gravest(errors):
    finished = []

    async def end(error, turns):
        for _ in range(turns):
            await asyncio.sleep(0)
        finished.append(error)
        raise error

    with pytest.raises(type(errors[1])) as raised:
        asyncio.run(gather(end(errors[0], 0), end(errors[1], 2), end(errors[0], 5)))
    assert raised.value is errors[1]
    assert len(finished) == 3
