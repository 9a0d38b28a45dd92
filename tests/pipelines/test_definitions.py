from collections import Counter

import dagster as dg
import polars as pl
import pytest

from assets.run import BuildRun
from pipelines.factory import definitions_for
from rubricmill.build import Build
from rubricmill.build.lock import build_lock
from rubricmill.build.stages import STAGES, stage_class
from rubricmill.deployment import definitions
from rubricmill.recipe.loading import load_recipe
from testbed.builds import served_by, write_recipe, write_rows
from testbed.hub_server import TOKEN, HubServer
from testbed.model_server import answer_batch_files
from testbed.pools import questions, sums
from testbed.simulated_model import SimulatedModel
from tests.pipelines.runs import QUIET, failure, materialize, metadata, tick


def test_assets_materialize_one_at_a_time_and_say_what_they_did(tmp_path, server):
    recipe = write_recipe(tmp_path, [*sums(6), *sums(2), *questions(2)], models=served_by(server))
    said = {}
    for name in [*STAGES, "report"]:
        result = materialize(recipe, name)
        assert result.success, failure(result)
        said |= metadata(result)
    unique = said["unique_prompts"]
    assert (unique["rows_in"], unique["rows_out"], unique["dropped: duplicate"]) == (10, 8, 2)
    assert len(unique["preview"].records) == 5
    (copy, _) = (record.data for record in unique["dropped rows"].records)
    assert (copy["reason"], copy["prompt"]) == ("duplicate", "What is 11 + 5?")
    assert sum(said[name]["calls"] for name in STAGES) == len(server.requests)
    assert all(spec.description for spec in definitions_for(recipe).resolve_all_asset_specs())


def test_an_asset_refuses_inputs_that_are_missing_or_out_of_date(tmp_path, server):
    recipe = write_recipe(tmp_path, sums(6), models=served_by(server))
    assert "`raw_prompts` has not been built" in failure(materialize(recipe, "unique_prompts"))
    assert materialize(recipe).success
    write_rows(tmp_path / "held.jsonl", sums(1))
    write_recipe(tmp_path, models=served_by(server), benchmarks=[{"name": "held", "path": "held.jsonl"}])
    assert "needs `benchmark_index`" in failure(materialize(recipe, "shards"))


def test_a_run_with_no_sensor_behind_it_exports_its_one_cohort(tmp_path, server):
    recipe = write_recipe(tmp_path, sums(30), models=served_by(server), difficulty={"keep": [0, 1]})
    assert metadata(materialize(recipe, budget_calls=40))["shards"]["rows_out"] == 5


def test_under_a_budget_each_step_makes_only_its_own_calls(tmp_path, server, rubricmill, monkeypatch):
    step, calls, answer, enter = [], Counter(), server.answer, BuildRun.step

    def entered(run, context, asset, results):
        step.append(asset)
        return enter(run, context, asset, results)

    def answered(body):
        calls[step[-1]] += 1
        return answer(body)

    monkeypatch.setattr(BuildRun, "step", entered)
    server.answer = answered
    keys = {"rubrics": {"trial": {"cases": 0, "pairs": 0}}, "budget": {"calls": 250}}
    recipe = write_recipe(tmp_path, [*sums(20), *questions(12)], models=served_by(server), **keys)
    assert rubricmill("build", recipe).status == 3

    booked = Counter()
    for usage in Build(load_recipe(recipe)).context.models.usage():
        booked[usage.stage] += usage.calls
    assert calls == booked
    assert set(calls) == {"responses", "draft_rubrics", "rubrics", "difficulty"}
    assert (step.count("rubrics") > 1, step.count("raw_prompts"), step.count("report")) == (True, 1, 1)
    assert 200 < len(server.requests) <= 250


def test_under_a_budget_a_rubrics_crash_fails_the_rubrics(tmp_path, server, monkeypatch):
    async def crash(stage, row, out):
        raise ZeroDivisionError

    monkeypatch.setattr(stage_class("rubrics"), "work", crash)
    result = materialize(write_recipe(tmp_path, questions(9), models=served_by(server)), budget_calls=300)
    assert [event.step_key for event in result.get_step_failure_events()] == ["rubrics"]
    assert {"clean_prompts", "responses", "draft_rubrics"} <= set(metadata(result))


def test_a_failed_gate_blocks_publishing_and_leaves_the_last_dataset(tmp_path, server, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    with HubServer() as hub:
        keys = {"models": served_by(server), "publish": {"repo": "me/set", "endpoint": hub.url}}
        recipe = write_recipe(tmp_path, sums(20), **keys)
        assert materialize(recipe).success
        manifest = (tmp_path / "build" / "dataset" / "manifest.json").read_bytes()
        write_rows(tmp_path / "prompts.jsonl", sums(4))
        result = materialize(recipe, job="build_and_publish")
    assert not result.success
    assert [check.check_name for check in result.get_asset_check_evaluations() if not check.passed] == [
        "row_count_holds"
    ]
    assert not {"shards", "hub_dataset"} & set(metadata(result))
    assert (tmp_path / "build" / "dataset" / "manifest.json").read_bytes() == manifest
    assert "row_count_holds" in (tmp_path / "build" / "report.html").read_text()


def test_a_missing_token_fails_before_anything_is_spent(tmp_path, server, monkeypatch):
    monkeypatch.delenv("SET_TOKEN", raising=False)
    with HubServer() as hub:
        publish = {"repo": "me/set", "endpoint": hub.url, "token_env": "SET_TOKEN"}
        result = materialize(
            write_recipe(tmp_path, sums(4), models=served_by(server), publish=publish),
            job="build_and_publish",
        )
    assert "SET_TOKEN" in failure(result)
    assert server.requests == []


def test_removed_rows_leave_and_a_new_benchmark_removes_its_leaks_for_nothing(tmp_path, server):
    keys = {"models": served_by(server), "difficulty": {"keep": [0, 1]}, "rubrics": {"on_fail": "mark"}}
    leak = {"prompt": "How would you explain the tides to a sailor who has only ever worked on inland lakes?"}
    assert materialize(write_recipe(tmp_path, [*sums(8), leak], **keys)).success
    paid = len(server.requests)
    write_rows(tmp_path / "held.jsonl", [leak])
    benchmarks = [{"name": "held", "path": "held.jsonl"}]
    assert materialize(
        write_recipe(tmp_path, [*sums(7, start=1), leak], benchmarks=benchmarks, **keys)
    ).success
    shipped = pl.read_parquet(tmp_path / "build" / "dataset" / "data")["reward_model"].struct["ground_truth"]
    assert sorted(shipped) == sorted(row["answer"] for row in sums(7, start=1))
    assert len(server.requests) == paid


def test_two_recipes_load_side_by_side(tmp_path, server):
    schedule = {"cron": "0 2 * * *", "timezone": "Asia/Tokyo"}
    recipes = {
        name: write_recipe(tmp_path / name, sums(5), models=served_by(server), schedule=schedule)
        for name in ("a-1", "b")
    }
    merged = dg.Definitions.merge(*(definitions(recipe, prefix=name) for name, recipe in recipes.items()))
    dg.Definitions.validate_loadable(merged)
    assert merged.resolve_job_def("a_1_build").execute_in_process(run_config=QUIET).success
    assert [(tmp_path / name / "build" / "dataset").exists() for name in recipes] == [True, False]
    nightly = merged.resolve_schedule_def("b_nightly")
    assert (nightly.execution_timezone, nightly.default_status) == (
        "Asia/Tokyo",
        dg.DefaultScheduleStatus.RUNNING,
    )


def test_the_source_sensor_builds_a_change_once_when_it_has_settled(tmp_path, server, instance):
    recipe, cursor, launched = write_recipe(tmp_path, sums(2), models=served_by(server)), None, []
    for rows in (None, None, None, sums(3), sums(4), None, None):
        if rows:
            write_rows(tmp_path / "prompts.jsonl", rows)
        result = tick(recipe, "sources_changed", instance, cursor)
        cursor = result.cursor
        launched.append(bool(result.run_requests))
    assert launched == [False, True, False, False, False, True, False]


@pytest.mark.parametrize("job", ["build", "__ASSET_JOB"])
def test_the_batch_sensor_resumes_once_results_are_in(tmp_path, instance, job):
    recipe = write_recipe(tmp_path, sums(4), models={"default": {"model": "offline", "batch": "files"}})
    assert not tick(recipe, "batch_answered", instance).run_requests
    waiting = materialize(recipe, *STAGES, job=job, instance=instance, budget_calls=500)
    assert waiting.success
    assert "shards" not in metadata(waiting)
    assert not tick(recipe, "batch_answered", instance).run_requests
    answer_batch_files(tmp_path / "build", SimulatedModel())
    with build_lock(tmp_path / "build"):
        assert not tick(recipe, "batch_answered", instance).run_requests
    (request,) = tick(recipe, "batch_answered", instance).run_requests
    assert request.job_name == "build"
    assert request.run_config["resources"]["rubricmill"]["config"]["budget_calls"] == 500
