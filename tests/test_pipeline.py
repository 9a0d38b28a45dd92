import asyncio
import re
import subprocess
import sys
from pathlib import Path

import datasets
import pandas as pd
import polars as pl
import pytest

import rubricmill
from rubricmill.errors import InputError, RunError
from testbed.builds import served_by, write_recipe
from testbed.exports import ADVICE, word_problems


@pytest.fixture
def keys(tmp_path, monkeypatch, server):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "hf")
    return {
        "name": "mine",
        "models": served_by(server),
        "decontaminate": {"semantic": False},
        "rubrics": {"trial": {"cases": 0, "pairs": 0}},
        "difficulty": {"rollouts": 2, "keep": [0, 1]},
    }


def answers_in(dataset):
    return sorted(row["reward_model"]["ground_truth"] for split in dataset.values() for row in split)


def test_plan_then_build_inside_a_running_event_loop(tmp_path, server, keys):
    rows = [*word_problems(5), *word_problems(1), ADVICE[0]]
    pipeline = rubricmill.Pipeline(write_recipe(tmp_path / "a [b]", rows, **keys))

    async def cell():
        planned = pipeline.plan()
        assert server.requests == []
        return planned, pipeline.build()

    planned, built = asyncio.run(cell())

    assert planned.low.calls <= built.calls == len(server.requests) <= planned.high.calls
    assert (built.kept, built.dropped, built.pending) == (6, {"duplicate": 1}, {})
    assert (built.output, (built.output / "report.html").exists()) == (tmp_path / "a [b]" / "build", True)
    assert pipeline.plan().high.calls == 0
    assert pipeline.ledger().height == 7
    assert pipeline.table("rubrics")["id"].n_unique() == 1
    dataset = pipeline.dataset()
    assert isinstance(dataset, datasets.DatasetDict)
    assert {name: len(split) for name, split in dataset.items()} == {"train": 5, "validation": 1}


@pytest.mark.parametrize("frame_of", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, datasets.Dataset.from_list])
def test_a_source_may_be_a_frame(keys, frame_of):
    rows = word_problems(4)
    sources = [frame_of(rows[:3]), {"data": frame_of(rows[3:]), "name": "more", "domain": "sums"}]
    pipeline = rubricmill.Pipeline(keys | {"sources": sources, "benchmarks": [frame_of(rows[:1])]})
    assert pipeline.build(until="routed_prompts").dropped == {"contaminated": 1}
    routed = pipeline.table("routed_prompts").sort("source", "source_row")
    assert routed.select("source", "source_row", "domain").rows() == [
        ("more", 0, "sums"),
        ("prompts", 1, "math"),
        ("prompts", 2, "math"),
    ]


def test_pipelines_that_share_a_folder_each_build_their_own_frame(keys):
    first, second = (
        rubricmill.Pipeline(keys | {"sources": pl.DataFrame(rows), "output": Path("out")})
        for rows in (word_problems(3), word_problems(4))
    )
    for pipeline, rows, calls in [(first, word_problems(3), 6), (second, word_problems(4), 2)]:
        assert pipeline.build().calls == calls
        assert answers_in(pipeline.dataset()) == sorted(row["answer"] for row in rows)


def test_a_budget_stop_is_said_and_the_next_build_goes_on(keys, caplog):
    pipeline = rubricmill.Pipeline(
        keys | {"sources": [pl.DataFrame(word_problems(5))], "budget": {"calls": 6}}
    )
    assert pipeline.build().pending == {"budget": 2}
    assert "2 rows are pending (budget)" in caplog.text
    assert (pipeline.build().kept, len(answers_in(pipeline.dataset()))) == (5, 5)


def test_a_preview_leaves_the_build_alone(keys):
    pipeline = rubricmill.Pipeline(keys | {"sources": [pl.DataFrame(word_problems(5))]})
    assert pipeline.build(limit=2).kept == pipeline.ledger(preview=True).height == 2
    for read in (pipeline.ledger, pipeline.dataset, lambda: pipeline.table("rubrics")):
        with pytest.raises(InputError, match=r"Call `build\(\)`"):
            read()
    with pytest.raises(InputError, match=r"no table `rubric`.*rubrics"):
        pipeline.table("rubric", preview=True)


def test_a_damaged_shard_is_named_and_a_build_may_stop_before_any_prompt(keys):
    pipeline = rubricmill.Pipeline(keys | {"sources": [pl.DataFrame(word_problems(3))]})
    assert pipeline.build(until="benchmark_index").kept == 0
    (pipeline.build().output / "dataset" / "data" / "train-00000.parquet").write_bytes(b"PAR1")
    with pytest.raises(RunError, match=r"train-00000\.parquet does not match"):
        pipeline.dataset()


def test_a_failed_build_raises_and_leaves_its_report(keys):
    frame = pl.DataFrame(word_problems(2))
    with pytest.raises(RunError, match="No row is left"):
        rubricmill.Pipeline(keys | {"sources": [frame], "benchmarks": [frame]}).build()
    assert "No row is left" in Path("build/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (datasets.DatasetDict(train=datasets.Dataset.from_list(ADVICE)), "give one split"),
        (pd.DataFrame({"prompt": ["One?", "Two?"], "answer": [1, "two"]}), "Give each column one type"),
        (pd.DataFrame({"size": [1], "weight": [2]}), "no prompt column"),
    ],
)
def test_a_frame_that_cannot_be_used_gets_a_message(keys, source, message):
    with pytest.raises(InputError, match=re.escape(message)):
        rubricmill.Pipeline(keys | {"sources": [source]}).build()


def test_a_trainers_import_loads_nothing_of_the_build():
    program = "import sys, rubricmill as r; r.reward.compute_score, r.errors.ModelError; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"polars", "dagster", "torch"} & set(loaded)
