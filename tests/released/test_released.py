"""Folders that release 0.1.0 wrote, which every later release must open.

Never write them again with newer code. Their prompts are model-written, and their replies came from the
simulated model. `finished` is a whole build, with edits, a training log and the scores that the release gave.
`waiting` stopped under a budget, with a batch unanswered. The report and Dagster's history are left out.
"""

import asyncio
import json
import shutil
from pathlib import Path

import polars as pl
import pytest

from rubricmill import reward
from rubricmill.models import store
from rubricmill.recipe.loading import load_recipe
from rubricmill.reward.manifest import MANIFEST_FORMAT
from rubricmill.reward.spec import SPEC_VERSION, TASK_CRITERION
from rubricmill.runner import tables
from rubricmill.runner.context import Context
from rubricmill.stages.export.row import SHARD_FORMAT
from rubricmill.workbench.publish.verify import verified_dataset
from rubricmill.workbench.report import write_report
from rubricmill.workbench.review.catalogue import Search
from rubricmill.workbench.review.desk import Desk
from testbed.exports import rows_of
from testbed.model_server import answer_batch_files
from testbed.released import RELEASED, copy_of_finished
from testbed.simulated_model import SimulatedModel


@pytest.fixture
def finished(tmp_path, server):
    return copy_of_finished(tmp_path, server)


def sides(dataset):
    return {
        row["extra_info"]["id"]: side for side in ("train", "validation") for row in rows_of(dataset, side)
    }


def assert_scores_as_released(dataset, server):
    infos = {row["extra_info"]["id"]: row["extra_info"] for row in rows_of(dataset)}
    lines = [json.loads(line) for line in (RELEASED / "finished" / "scores.jsonl").read_text().splitlines()]
    assert {line["id"] for line in lines} == set(infos)
    for line in lines:
        scoring = reward.compute_score("", line["response"], "", infos[line["id"]], judge_base_url=server.url)
        assert asyncio.run(scoring) == pytest.approx(line["result"] | {"ungraded": 0, "judge_wait": 0}), line


def test_its_shards_score_as_they_did(server):
    assert_scores_as_released(RELEASED / "finished" / "build" / "dataset", server)


def test_its_shards_pass_the_doctor(rubricmill, server, monkeypatch):
    monkeypatch.setenv("RUBRICMILL_JUDGE_BASE_URL", server.url)
    ran = rubricmill("doctor", RELEASED / "finished" / "build" / "dataset")
    assert (ran.status, "23 rows" in ran.out) == (0, True), ran


def test_sql_opens_every_table(rubricmill, finished):
    names = [line.partition(":")[0] for line in rubricmill("sql", finished).out.splitlines()]
    assert {"ledger", "routed_prompts", "rubrics", "shards"} <= set(names)
    for name in names:
        assert rubricmill("sql", finished, f"select * from {name}", "--jsonl").status == 0, name
    counted = rubricmill("sql", finished, "select count(*) as n from routed_prompts", "--jsonl")
    assert json.loads(counted.out) == {"n": 23}


def test_the_commands_that_look_at_a_build_read_it(rubricmill, finished, tmp_path):
    for words, told in [
        ("capital of Norway", "Oslo"),
        ("def double", "shard"),
        ("rye bread", "Lays out steps"),
    ]:
        assert told in rubricmill("explain", finished, words).out
    assert rubricmill("sheet", finished, tmp_path / "sheet.csv").status == 0
    assert rubricmill("triples", finished, tmp_path / "triples.jsonl").status == 0
    assert rubricmill("plan", finished).status == 0


def test_it_has_a_report_and_can_be_published_before_it_is_built_again(finished):
    context = Context(load_recipe(finished))
    page = write_report(context).read_text()

    assert ("Every gate passed" in page, page.count('<table class="grid">')) == (True, 5)
    assert verified_dataset(context).rows() == 23


def test_the_review_page_opens_every_record_and_its_edits(finished):
    desk = Desk(finished)
    records = desk.records(Search(), 0)["records"]
    shown = [desk.prompt(record["id"]) for record in records if record["id"]]
    rubrics = [each["rubric"] for each in shown if each["rubric"]]
    assert (len(records), desk.summary()["notices"]) == (desk.summary()["progress"]["records"], [])
    assert sum(bool(rubric["built_scores"]) for rubric in rubrics) == 5
    assert {rubric["tried"]["decision"] for rubric in rubrics} > {None}


def test_its_shards_can_be_a_source(rubricmill, tmp_path, server):
    shards = shutil.copytree(RELEASED / "finished" / "build" / "dataset" / "data", tmp_path / "data")
    recipe = tmp_path / "recipe.yaml"
    recipe.write_text(json.dumps({"name": "again", "sources": [{"path": f"{shards.name}/*.parquet"}]}))
    assert rubricmill("build", recipe, "--until", "raw_prompts").status == 0
    kinds = "list_sort(flatten(list([each.name for each in verifiers])))"
    query = f"select count(answer) answers, {kinds} kinds from raw_prompts"
    found = json.loads(rubricmill("sql", recipe, query, "--jsonl").out)
    assert found == {"answers": 15, "kinds": ["check", "check", "tests"]}


def test_it_builds_again_with_no_call_and_no_prompt_changes_side(rubricmill, finished, server):
    output = finished.with_name("build")
    before, edits = sides(output / "dataset"), pl.read_parquet(output / "edits.parquet")
    assert set(before.values()) == {"train", "validation"}
    # The release rewarded a row that has only checks by those alone.
    finished.write_text(finished.read_text() + "reward: {checks_alone: true}\n")

    ran = rubricmill("build", finished)

    assert ran.status == 0, ran
    assert server.requests == []
    assert "Rows since the last build: the same." in ran.out
    assert sides(output / "dataset") == before
    assert pl.read_parquet(output / "edits.parquet").equals(edits)
    assert_scores_as_released(output / "dataset", server)


def test_its_recipe_as_it_stands_pays_only_to_judge_the_task_of_rows_with_checks(
    rubricmill, finished, server
):
    before = sides(finished.with_name("build") / "dataset")

    ran = rubricmill("build", finished)

    assert (ran.status, "2 with a new reward" in ran.out) == (0, True), ran
    asked = [body["messages"][0]["content"] for body in server.requests]
    assert all(TASK_CRITERION.text in text for text in asked)
    # The others are the judge's trial.
    assert 0 < sum("without commas" in text for text in asked) == len(asked) - 4
    assert sides(finished.with_name("build") / "dataset") == before


def test_a_build_that_waited_for_a_batch_goes_on_within_its_budget(rubricmill, tmp_path):
    folder = shutil.copytree(RELEASED / "waiting", tmp_path / "waiting")
    (folder / "build" / "batch" / "results").mkdir(exist_ok=True)
    assert len(answer_batch_files(folder / "build", SimulatedModel())) == 20

    assert rubricmill("build", folder / "recipe.yaml").status == 3

    assert answer_batch_files(folder / "build", SimulatedModel()) == []
    ledger = pl.read_parquet(folder / "build" / "ledger.parquet")
    assert dict(ledger["status"].value_counts().iter_rows()) == {"kept": 5, "pending": 3}
    assert len(rows_of(folder / "build" / "dataset")) == 5


@pytest.mark.parametrize(
    ("name", "version"),
    [
        ("Reward spec", SPEC_VERSION),
        ("Tables", tables.FORMAT_VERSION),
        ("Shards", SHARD_FORMAT),
        ("reply cache", store.FORMAT_VERSION),
        ("Manifest", MANIFEST_FORMAT),
    ],
)
def test_the_manual_gives_each_formats_version(name, version):
    page = (Path(__file__).parents[2] / "docs" / "formats.md").read_text("utf-8")
    (row,) = (line for line in page.partition("## Versions")[2].splitlines() if name in line)
    assert int(row.split("|")[2]) == version
