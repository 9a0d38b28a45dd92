"""What `shards` and its run show, and its checks."""

import dagster as dg
import polars as pl
import pytest

from assets import run_log
from pipelines.factory import definitions_for
from rubricmill.stages.export import GATES
from testbed.builds import served_by, write_recipe, write_rows
from testbed.exports import word_problems
from tests.pipelines.runs import QUIET, failure, materialize, metadata

PRICES = {"input": 333.3333, "output": 777.7777}


@pytest.fixture
def keys(tmp_path, server):
    write_rows(tmp_path / "held.jsonl", word_problems(1, start=90))
    models = served_by(server, prices=PRICES)
    return {"models": models, "difficulty": {"keep": [0, 1]}, "benchmarks": [{"path": "held.jsonl"}]}


def results(run):
    return {check.check_name: check.passed for check in run.get_asset_check_evaluations()}


def failing(recipe):
    """The checks alone, as "Execute all" runs them."""
    defs = definitions_for(recipe)
    job = dg.define_asset_job("checks", dg.AssetSelection.all_asset_checks())
    job = dg.Definitions.merge(defs, dg.Definitions(jobs=[job])).resolve_job_def("checks")
    run = job.execute_in_process(run_config=QUIET, raise_on_error=False)
    assert not run.get_asset_materialization_events()
    return {name for name, passed in results(run).items() if not passed}


def test_it_shows_the_dataset_with_all_that_is_pending_and_spent(tmp_path, keys, instance, monkeypatch):
    monkeypatch.setattr(run_log, "SECONDS_BETWEEN_PROGRESS_LINES", 0)
    recipe = write_recipe(tmp_path, word_problems(30), **keys)
    run = materialize(recipe, instance=instance, budget_calls=40)
    said, dataset = metadata(run)["shards"], tmp_path / "build" / "dataset"
    assert (run.success, said["pending"], said["pending: budget"], said["calls"]) == (True, 24, 24, 40)
    assert (said["path"], said["dagster/row_count"]) == (str(dataset), 5)
    assert 0 < said["dollars"] == round(said["dollars"], 4)
    spec = definitions_for(recipe).resolve_assets_def("shards").get_asset_spec()
    columns = [column.name for column in spec.metadata["dagster/column_schema"].columns]
    assert columns == pl.read_parquet(dataset / "data").columns

    (warned,) = [check for check in run.get_asset_check_evaluations() if not check.passed]
    assert (warned.check_name, warned.severity) == ("nothing_pending", dg.AssetCheckSeverity.WARN)
    tags = instance.get_run_by_id(run.run_id).tags
    assert (tags["rows"], tags["spent"]) == (
        "24 pending, 5 kept, 1 dropped",
        f"${said['dollars']:.2f}, 40 calls",
    )
    lines = [entry.user_message for entry in instance.all_logs(run.run_id)]
    assert any(line.startswith("responses: ") and "This build so far: " in line for line in lines)
    assert any("24 pending as budget" in line and f"Dataset: {dataset}" in line for line in lines)


def test_while_it_waits_for_a_batch_it_is_not_materialized_and_says_why(tmp_path):
    recipe = write_recipe(tmp_path, word_problems(4), models={"default": {"model": "m", "batch": "files"}})
    run = materialize(recipe)
    (seen,) = run.asset_observations_for_node("shards")
    assert (seen.metadata["pending: batch"].value, results(run)) == (4, {"nothing_pending": False})
    assert "Waiting for batches" in seen.metadata["not exported"].value
    assert "4 records are pending" in (tmp_path / "build" / "report.html").read_text()


def test_the_checks_read_the_files_again(tmp_path, keys):
    recipe, output = write_recipe(tmp_path, word_problems(12), **keys), tmp_path / "build"
    materialize(recipe)
    assert failing(recipe) == set()

    pl.read_parquet(output / "ledger.parquet").head(11).write_parquet(output / "ledger.parquet")
    assert failing(recipe) == {"ledger_balances"}
    materialize(recipe)
    write_rows(tmp_path / "held.jsonl", word_problems(1))
    materialize(recipe, "benchmark_index")
    assert "no_leaks" in failing(recipe)
    materialize(recipe)
    next(output.glob("dataset/data/train-*")).unlink()
    assert failing(recipe) == set(GATES)


def test_a_gate_that_the_last_build_failed_stays_failed(tmp_path, keys):
    materialize(write_recipe(tmp_path, word_problems(12), **keys))
    materialize(recipe := write_recipe(tmp_path, word_problems(3), **keys))
    assert failing(recipe) == {"row_count_holds"}


def test_the_report_alone_refuses_figures_of_another_recipe(tmp_path, keys):
    materialize(write_recipe(tmp_path, word_problems(6), **keys))
    page = (tmp_path / "build" / "report.html").read_bytes()
    recipe = write_recipe(tmp_path, **keys | {"difficulty": {"keep": [0.4, 0.6]}})
    assert "`report` needs `difficulty`" in failure(materialize(recipe, "report"))
    assert (tmp_path / "build" / "report.html").read_bytes() == page


def test_a_run_that_cannot_begin_says_so_in_the_report(tmp_path, keys):
    materialize(recipe := write_recipe(tmp_path, word_problems(6), **keys))
    (tmp_path / "prompts.jsonl").unlink()
    assert not materialize(recipe).success
    page = (tmp_path / "build" / "report.html").read_text()
    assert ("No file matches" in page, "Every gate passed" in page) == (True, False)


@pytest.mark.parametrize("settings", [{"limit": 0}, {"budget_dollars": -1.0}, {"until": "rubrics"}])
def test_run_config_that_cannot_be_used_starts_no_run(tmp_path, keys, instance, settings):
    with pytest.raises(dg.DagsterError, match=next(iter(settings))):
        materialize(write_recipe(tmp_path, word_problems(2), **keys), instance=instance, **settings)
    assert instance.get_runs() == []


def test_a_preview_stops_where_it_is_told_to(tmp_path, keys, server):
    job = definitions_for(write_recipe(tmp_path, word_problems(30), **keys)).resolve_job_def("preview")
    until = {"ops": {"build_preview": {"config": {"until": "clean_prompts"}}}}
    assert job.execute_in_process(run_config=QUIET | until).success
    ledger = pl.read_parquet(tmp_path / "build" / "preview" / "ledger.parquet")
    assert (ledger["stage"].to_list(), server.requests) == (["clean_prompts"] * 20, [])
