import asyncio
import json
import re
import signal
import subprocess
import sys
import threading

import polars as pl
import pytest

from rubricmill.build.lock import build_lock
from rubricmill.runner.tables import TableStore
from testbed.builds import build_of, served_by, write_recipe, write_rows
from testbed.model_server import ModelServer, answer_batch_files
from testbed.pools import questions, sums
from testbed.ports import free_port
from testbed.simulated_model import SimulatedModel

LEAK = "A beekeeper has 14 hives, and each hive gives 9 kilograms of honey. How much honey is that in all?"


def ledger(folder):
    return pl.read_parquet(folder / "ledger.parquet")


def test_a_build_accounts_for_every_record_and_can_be_explained_and_queried(tmp_path, server, rubricmill):
    marked_up = {"prompt": "How would you print [bold]text[/bold] and \x1b[2J in a terminal?"}
    rows = [*sums(8), *questions(3), marked_up, sums(1)[0], {"prompt": LEAK, "answer": "126"}]
    write_rows(tmp_path / "held.jsonl", [{"question": LEAK}])
    benchmarks = [{"name": "held", "path": "held.jsonl"}]
    recipe = write_recipe(tmp_path, rows, models=served_by(server), benchmarks=benchmarks)
    with (tmp_path / "prompts.jsonl").open("a") as file:
        file.write('{"prompt": "cut of')

    built = rubricmill("build", recipe)
    assert built.status == 0, built.err
    accounts = ledger(tmp_path / "build")
    assert accounts["source_row"].to_list() == list(range(15))
    assert accounts["reason"][12:].to_list() == ["duplicate", "contaminated", "unreadable"]
    assert "1 contaminated" in built.out
    assert (tmp_path / "build" / "report.html").exists()

    query = "select extra_info.id from (from train union all from validation)"
    shipped = [
        json.loads(line)["id"] for line in rubricmill("sql", recipe, query, "--jsonl").out.splitlines()
    ]
    assert sorted(shipped) == sorted(accounts.filter(status="kept")["id"])

    story = rubricmill("explain", recipe, "PRINT  [bold]text").out
    assert "[bold]text[/bold] and \\x1b[2J" in story
    assert "prompts.jsonl, record 11" in story
    assert "Explains the cause behind its advice." in story
    assert "benchmark: held" in rubricmill("explain", recipe, accounts["id"][13][:8]).out
    assert "dataset/data/" in rubricmill("explain", recipe, shipped[0]).out
    ambiguous = rubricmill("explain", recipe, "What is")
    assert (ambiguous.status, "8 prompts match" in ambiguous.err) == (2, True)
    wrong = rubricmill("sql", recipe, "from nowhere")
    assert (wrong.status, "raw_prompts" in wrong.err) == (2, True)


def test_until_and_limit_leave_the_dataset_alone(tmp_path, server, rubricmill):
    recipe = write_recipe(tmp_path, sums(12), models=served_by(server))
    assert rubricmill("build", recipe, "--until", "clean_prompts").status == 0
    assert ledger(tmp_path / "build").select("status", "stage").unique().rows() == [("kept", "clean_prompts")]
    assert server.requests == []
    assert rubricmill("build", recipe, "--limit", 5).status == 0
    assert ledger(tmp_path / "build" / "preview").height == 5
    assert (tmp_path / "build" / "preview" / "dataset" / "manifest.json").exists()
    assert not (tmp_path / "build" / "dataset").exists()


@pytest.mark.parametrize(
    ("keys", "arguments", "message"),
    [
        ({"sorces": []}, [], "Did you mean `sources`"),
        ({"sources": [{"path": "absent.jsonl"}]}, [], "absent.jsonl"),
        ({"benchmarks": [{"name": "b", "path": "absent.csv"}]}, [], "absent.csv"),
        ({"budget": {"dollars": 5}}, [], "prices"),
        ({"schedule": {"cron": "at two"}}, [], "schedule.cron"),
        ({"templates": {"jugde": "judge.jinja"}}, [], "Did you mean `judge`"),
        ({}, ["--until", "clean"], "Did you mean `clean_prompts`"),
    ],
)
def test_bad_input_gives_one_message_before_any_call(tmp_path, server, rubricmill, keys, arguments, message):
    ran = rubricmill("build", write_recipe(tmp_path, sums(3), models=served_by(server), **keys), *arguments)
    assert ran.status == 2
    assert message in ran.err
    assert "Traceback" not in ran.err + ran.out
    assert server.requests == []


def test_an_unreachable_judge_is_found_before_the_policy_is_paid(tmp_path, server, rubricmill):
    judge = {"base_url": f"http://127.0.0.1:{free_port()}/v1", "model": "judge"}
    ran = rubricmill("build", write_recipe(tmp_path, sums(3), models=served_by(server) | {"judge": judge}))
    assert (ran.status, "models.judge" in ran.err, server.requests) == (2, True, [])
    assert ledger(tmp_path / "build").select("status", "reason").unique().rows() == [
        ("pending", "unfinished")
    ]


def test_a_build_that_keeps_no_row_fails_and_names_the_stage(tmp_path, server, rubricmill):
    benchmarks = [{"name": "same", "path": "prompts.jsonl"}]
    ran = rubricmill(
        "build", write_recipe(tmp_path, [{"prompt": LEAK}], models=served_by(server), benchmarks=benchmarks)
    )
    assert ran.status == 1
    assert "clean_prompts dropped 1 as contaminated" in ran.err
    assert ledger(tmp_path / "build")["reason"].to_list() == ["contaminated"]


def test_a_second_build_of_the_same_folder_is_refused(tmp_path, server, rubricmill):
    recipe = write_recipe(tmp_path, sums(3), models=served_by(server))
    with build_lock(tmp_path / "build"):
        ran = rubricmill("build", recipe)
    assert (ran.status, "Another build" in ran.err, server.requests) == (1, True, [])


def test_a_full_disk_gets_a_clear_message_and_the_next_build_goes_on(
    tmp_path, server, rubricmill, monkeypatch
):
    recipe = write_recipe(tmp_path, sums(6), models=served_by(server))
    write = TableStore.write

    def fill_up(store, table, frame):
        if table == "difficulty":
            frame.write_parquet("/dev/full")
        return write(store, table, frame)

    with monkeypatch.context() as patch:
        patch.setattr(TableStore, "write", fill_up)
        ran = rubricmill("build", recipe)
    assert (ran.status, "is full" in ran.err, "Traceback" in ran.err) == (1, True, False)
    paid = len(server.requests)
    assert rubricmill("build", recipe).status == 0
    assert len(server.requests) == paid


@pytest.mark.integration
@pytest.mark.parametrize("kilobytes", [60, 900])
def test_a_disk_that_fills_under_dagsters_history_gets_one_message(tmp_path, server, kilobytes):
    write_recipe(tmp_path, sums(8), models=served_by(server))
    (tmp_path / "build").mkdir()
    build = '"$0" -m rubricmill build recipe.yaml'
    steps = [
        f"mount -t tmpfs -o size={kilobytes}k none build",
        f"! {build}",
        "mount -o remount,size=99m build",
    ]
    script = " && ".join([*steps, build])
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, sys.executable]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (ran.returncode, ran.stderr.count("\n"), "is full" in ran.stderr) == (0, 1, True), ran.stderr


def test_an_interrupt_stops_the_spending_at_once(tmp_path, rubricmill):
    model = SimulatedModel()

    async def answer(body):
        if len(server.requests) == 10:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        if len(server.requests) >= 10:
            await asyncio.Event().wait()
        return model(body)

    with ModelServer(answer) as server:
        ran = rubricmill(
            "build",
            write_recipe(tmp_path, sums(50), models=served_by(server, concurrency=2, timeout=30, retries=0)),
        )
    assert (ran.status, "interrupted" in ran.err, "Traceback" in ran.err) == (1, True, False)
    assert len(server.requests) <= 11
    assert set(ledger(tmp_path / "build")["reason"]) == {"unfinished"}


def planned_calls(out):
    numbers = re.search(r"Total\s+([\d,]+)(?: – ([\d,]+))?", out).groups()
    low, high = (int((number or numbers[0]).replace(",", "")) for number in numbers)
    return low, high


def test_the_plan_brackets_the_build_and_takes_off_what_is_cached(tmp_path, server, rubricmill):
    recipe = write_recipe(tmp_path, [*sums(10), *questions(4)], models=served_by(server))
    planned = rubricmill("plan", recipe)
    assert (planned.status, "unknown" in planned.out, server.paths) == (0, True, [])
    assert not (tmp_path / "build" / "tables").exists()
    rubricmill("build", recipe)
    low, high = planned_calls(planned.out)
    assert low <= len(server.requests) <= high
    assert planned_calls(rubricmill("plan", recipe).out) == (0, 0)
    write_rows(tmp_path / "prompts.jsonl", [*sums(11), *questions(4)])
    assert planned_calls(rubricmill("plan", recipe).out)[1] == 8


def test_a_budget_buys_finished_rows_and_later_builds_reach_the_same_dataset(tmp_path, server, rubricmill):
    keys = {"models": served_by(server), "difficulty": {"keep": [0, 1]}}
    recipe = write_recipe(tmp_path, sums(40), budget={"calls": 100}, **keys)
    ran = rubricmill("build", recipe)
    accounts = ledger(tmp_path / "build")
    assert (ran.status, "budget is spent" in ran.out) == (3, True)
    assert 92 < len(server.requests) <= 100
    asked = {request["messages"][-1]["content"] for request in server.requests}
    assert len(asked) == accounts.filter(status="kept").height
    assert set(accounts.filter(pl.col("status") != "kept")["reason"]) == {"budget"}
    assert pl.read_parquet(tmp_path / "build" / "dataset" / "data").height == len(asked)
    statuses = [ran.status]
    while statuses[-1] == 3 and len(statuses) < 6:
        statuses.append(rubricmill("build", recipe).status)
    assert statuses[-1] == 0
    assert ledger(tmp_path / "build").filter(status="kept").height == 40


def test_a_budget_below_one_prompts_worst_case_is_still_used(tmp_path, server):
    keys = {"models": served_by(server), "rubrics": {"trial": {"cases": 0}}, "budget": {"tokens": 90_000}}
    accounts = build_of(tmp_path, questions(12), **keys).run().ledger()
    assert 45_000 < server.tokens <= 90_000
    assert accounts.filter(status="kept").height >= 2
    assert accounts.filter(pl.col("status") == "pending", pl.col("stage") != "responses").height <= 1


def test_a_build_through_batch_files_ends_within_the_planned_rounds(tmp_path, rubricmill):
    models = {"default": {"model": "offline", "batch": "files"}}
    recipe, model = write_recipe(tmp_path, [*sums(4), *questions(4)], models=models), SimulatedModel()
    rounds = int(re.search(r"at most (\d+) rounds", rubricmill("plan", recipe).out)[1])
    assert rounds <= 8
    while (ran := rubricmill("build", recipe)).status == 3:
        assert "batch" in ran.out
        assert not (tmp_path / "build" / "dataset").exists()
        assert answer_batch_files(tmp_path / "build", model)
        rounds -= 1
    assert (ran.status, rounds >= 0) == (0, True)
    assert ledger(tmp_path / "build").filter(status="kept").height >= 4
