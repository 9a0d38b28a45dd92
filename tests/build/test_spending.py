"""What the client promises, seen from outside a whole build."""

import asyncio
import random
import signal
import subprocess
import sys
from collections import Counter

import polars as pl
import pytest

from testbed.builds import build_of, served_by, write_recipe
from testbed.model_server import Fault, ModelServer, answer_batch_files, completion
from testbed.simulated_model import SimulatedModel
from tests.models.batch_server import BatchServer

# With a seed, the simulated model's reply depends on the request alone.
SEEDED = {"extra_body": {"seed": 0}}
NO_TRIAL = {"trial": {"cases": 0, "pairs": 0}}
TOPICS = ["baking bread", "chess openings", "growing tomatoes", "sailing", "public speaking", "the cello"]


def prompts(count):
    """Sums, and an open question after every seven."""
    return [
        {"prompt": f"How should a beginner take up {TOPICS[number // 8]}?"}
        if number % 8 == 7 and number // 8 < len(TOPICS)
        else {"prompt": f"What is {101 + 37 * number} + {11 * number}?", "answer": str(101 + 48 * number)}
        for number in range(count)
    ]


def built(folder, server, rows, **keys):
    keys = {"models": served_by(server, **SEEDED), "rubrics": NO_TRIAL} | keys
    return build_of(folder, rows, **keys).run()


def shards(folder):
    found = {path.name: path.read_bytes() for path in (folder / "build" / "dataset" / "data").iterdir()}
    assert found
    return found


def reasons(build):
    return Counter(build.ledger()["reason"])


def test_a_rebuild_sends_nothing_and_appended_rows_only_their_own(tmp_path):
    rows = prompts(18)
    with ModelServer(SimulatedModel()) as server:
        built(tmp_path, server, rows[:8])
        first = shards(tmp_path)
        server.paths.clear(), server.requests.clear()
        built(tmp_path, server, rows[:8])
        for index in (tmp_path / "build" / "tables").glob("*.json"):
            index.unlink()
        built(tmp_path, server, rows[:8])
        assert server.paths == [] and shards(tmp_path) == first
        built(tmp_path, server, rows)
    asked_about = {row["prompt"] for row in rows for body in server.requests if row["prompt"] in str(body)}
    assert asked_about == {row["prompt"] for row in rows[8:]}


def test_an_edited_template_reruns_only_its_calls_and_a_threshold_none_made_before(tmp_path):
    model = SimulatedModel()
    with ModelServer(model) as server:
        build = built(tmp_path, server, prompts(8))
        (tmp_path / "mine.jinja").write_text(
            "Be exacting.\n" + build.context.templates.source("write_rubric")
        )
        model.calls.clear()
        keys = {"templates": {"write_rubric": "mine.jinja"}}
        built(tmp_path, server, None, **keys)
        assert model.calls == {"Rubric": 1}
        built(tmp_path, server, None, difficulty={"keep": [0.3, 0.8]}, **keys)
    assert max(Counter(map(str, server.requests)).values()) == 1


def test_a_fifth_of_all_requests_failing_in_mixed_ways_changes_no_row(tmp_path):
    model, draws, planted = SimulatedModel(), random.Random(0), []
    faults = [
        Fault(429),
        Fault(500),
        Fault(503, "Loading model"),
        Fault(disconnect=True),
        Fault(200, {"error": {"message": "The provider is down.", "code": 502}}),
        Fault(200, "<html>Gateway</html>"),
        completion(""),
    ]
    broken_json = ["I would rather not use JSON.", completion('{"task": "Half a', "length")]

    def answer(body):
        if draws.random() >= 0.2:
            return model(body)
        planted.append(draws.choice(faults + broken_json * ("response_format" in body)))
        return planted[-1]

    with ModelServer(model) as calm, ModelServer(answer) as stormy:
        expected = built(tmp_path / "calm", calm, prompts(40))
        actual = built(tmp_path / "stormy", stormy, prompts(40))
    assert len(planted) > 30
    assert actual.ledger().equals(expected.ledger())
    assert shards(tmp_path / "stormy") == shards(tmp_path / "calm")


@pytest.mark.integration
@pytest.mark.parametrize(("unit", "cap"), [("calls", 600), ("tokens", 30_000)])
def test_the_cap_holds_at_concurrency_256_and_buys_finished_rows(tmp_path, unit, cap):
    finished, sums = [], [row for row in prompts(600) if "answer" in row]
    with ModelServer(SimulatedModel(), delay=0.01) as server:
        models = served_by(server, concurrency=256, **SEEDED)
        for _ in range(2):
            server.requests, server.tokens = [], 0
            build = built(tmp_path, server, sums, models=models, budget={unit: cap})
            assert 0.7 * cap < {"calls": len(server.requests), "tokens": server.tokens}[unit] <= cap
            ledger = build.ledger()
            finished.append(ledger.filter(pl.col("status") != "pending").height)
            exported = pl.read_parquet(tmp_path / "build" / "dataset" / "data").height
            assert exported == ledger.filter(status="kept").height > 0
            assert set(ledger.filter(status="pending")["reason"]) == {"budget"}
            assert set(ledger.filter(status="pending")["stage"]) == {"responses"}
    assert finished[1] > 1.5 * finished[0]


@pytest.mark.integration
def test_after_kill_9_only_requests_in_flight_are_sent_again_and_the_shards_are_the_same(tmp_path):
    model, concurrency, running = SimulatedModel(), 8, []

    async def answer(body):
        if len(server.requests) == kill_at:
            running[0].send_signal(signal.SIGKILL)
        await asyncio.sleep(0.002)
        return model(body)

    with ModelServer(model) as calm, ModelServer(answer) as server:
        built(tmp_path / "unbroken", calm, prompts(32))
        kill_at = len(calm.requests) // 2
        models = served_by(server, concurrency=concurrency, **SEEDED)
        recipe = write_recipe(tmp_path / "killed", prompts(32), models=models, rubrics=NO_TRIAL)
        command = [sys.executable, "-m", "rubricmill", "build", str(recipe)]
        running.append(subprocess.Popen(command))
        assert running[0].wait() == -signal.SIGKILL
        subprocess.run(command, check=True)
    assert 0 < len(server.requests) - len(calm.requests) <= concurrency
    assert shards(tmp_path / "killed") == shards(tmp_path / "unbroken")


@pytest.mark.integration
@pytest.mark.parametrize("mode", ["files", "openai"])
def test_a_build_in_batch_mode_ends_within_eight_rounds_and_repeats_no_request(tmp_path, mode):
    model, sent, rounds = SimulatedModel(), [], 0

    def answer(body):
        sent.append(str(body))
        return model(body)

    with BatchServer(answer) as server:
        keys = {"models": served_by(server, batch=mode, **SEEDED), "rubrics": {}}
        while reasons(build := built(tmp_path, server, prompts(16), **keys))["batch"]:
            rounds += 1
            assert rounds <= 8 and build.context.models.waiting()
            server.finish() if mode == "openai" else answer_batch_files(tmp_path / "build", answer)
    assert not server.requests and len(sent) == len(set(sent))
    assert not reasons(build)["model_error"] and not build.context.models.waiting()
    assert pl.read_parquet(tmp_path / "build" / "dataset" / "data")["rubric"].list.len().max() > 0
