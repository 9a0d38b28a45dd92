"""The whole job on a real model, small as it is."""

import datasets
import polars as pl

from testbed.builds import write_recipe

ROWS = [
    {"prompt": "What is 2 + 3?", "answer": "5"},
    {
        "prompt": "Name a fruit, without commas.",
        "instruction_id_list": ["punctuation:no_comma"],
        "kwargs": [{}],
    },
    {
        "prompt": "Why is ice slippery?",
        "chosen": "A thin film of water covers it.",
        "rejected": "Ice is hot.",
    },
]


def test_the_whole_job_runs_on_the_embedded_model(tmp_path, rubricmill):
    small = {"local": "HuggingFaceTB/SmolLM2-135M-Instruct"}
    recipe = write_recipe(
        tmp_path,
        ROWS,
        models={"default": small, "policy": small | {"max_tokens": 16}},
        rubrics={
            "on_fail": "mark",
            "effort": "quick",
            "small_models": ["writer", "judge"],
            "max_criteria": 2,
            "responses": 2,
            "trial": {"cases": 0, "pairs": 0},
        },
        difficulty={"rollouts": 2, "keep": [0, 1]},
    )
    ran = rubricmill("build", recipe)
    assert ran.status == 0, ran.err
    assert pl.read_parquet(tmp_path / "build" / "ledger.parquet")["status"].to_list() == ["kept"] * 3
    loaded = datasets.load_dataset(str(tmp_path / "build" / "dataset"), cache_dir=tmp_path / "datasets")
    rows = {row["prompt"][-1]["content"][:10]: row for split in loaded.values() for row in split}
    assert rows["What is 2 "]["reward_model"]["ground_truth"] == "5"
    assert rows["Why is ice"]["rubric"]
    assert {row["difficulty"]["rollouts"] for row in rows.values()} == {2}
