import json
import shutil

import pytest
from typer.testing import CliRunner

from pipelines.cli import app
from rubricmill.core.errors import InputError, RunError
from testbed.builds import served_by, write_recipe, write_rows
from testbed.exports import ADVICE, rows_of, word_problems
from testbed.model_server import Fault, ModelServer
from testbed.simulated_model import response_with
from tests.reward.trainers.conftest import CODE


def run(*arguments, **variables):
    unset = dict.fromkeys(["RUBRICMILL_JUDGE_BASE_URL", "RUBRICMILL_JUDGE_MODEL", "RUBRICMILL_LOG_DIR"])
    return CliRunner().invoke(app, list(map(str, arguments)), env=unset | variables)


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_score_finds_prompts_by_id_or_text(dataset, judge, tmp_path):
    answered = next(row for row in rows_of(dataset) if row["reward_model"]["ground_truth"])
    problem = word_problems(1)[0]
    responses = write_rows(
        tmp_path / "mine.jsonl",
        [
            {"id": answered["extra_info"]["id"], "response": answered["reward_model"]["ground_truth"]},
            {"prompt": problem["prompt"], "response": [problem["answer"], "0"]},
            {"prompt": ADVICE[0]["prompt"], "response": response_with(5)},
            {"id": "unknown", "response": "x"},
        ],
    )
    result = run(
        "score", dataset, responses, "--judge-base-url", judge.url, RUBRICMILL_LOG_DIR=str(tmp_path / "log")
    )
    assert result.exit_code == 0
    assert "Scored 4 of 5" in result.output
    *decided, judged, unknown = lines_of(tmp_path / "mine.scores.jsonl")
    assert [(line["row"], line["score"]) for line in decided] == [(0, 1), (1, 1), (1, 0)]
    assert judged["score"] > 0.5
    assert judged["verdicts"]
    assert (unknown["score"], unknown["error"]) == (None, "not in the dataset")
    assert not (tmp_path / "log").exists()


def test_score_writes_no_score_where_the_judge_failed(dataset, tmp_path):
    responses = write_rows(tmp_path / "mine.jsonl", [{"prompt": ADVICE[0]["prompt"], "response": "Knead."}])
    with ModelServer(lambda body: Fault(500)) as server:
        result = run("score", dataset, responses, RUBRICMILL_JUDGE_BASE_URL=server.url)
    assert isinstance(result.exception, RunError)
    assert [line["score"] for line in lines_of(tmp_path / "mine.scores.jsonl")] == [None]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"id": "a", "text": "x"}, "needs `response`"),
        ({"id": "a", "response": "x"}, "No row"),
        ({"prompt": ADVICE[0]["prompt"], "response": "x"}, "RUBRICMILL_JUDGE_BASE_URL"),
    ],
)
def test_score_refuses_bad_input(dataset, tmp_path, row, message):
    error = run("score", dataset, write_rows(tmp_path / "mine.jsonl", [row])).exception
    assert isinstance(error, InputError)
    assert message in str(error)


def test_doctor_on_a_training_node(dataset, judge):
    ready = run("doctor", dataset, RUBRICMILL_JUDGE_BASE_URL=judge.url, RUBRICMILL_JUDGE_MODEL="another")
    assert ready.exit_code == 0
    assert "ok      verifier tests: it runs in the sandbox (bubblewrap)" in ready.output
    assert "sandbox (Landlock and seccomp)" in run("doctor", dataset, RUBRICMILL_SANDBOX="landlock").output
    assert "warning judge: `another`" in ready.output

    unset = run("doctor", dataset)
    assert isinstance(unset.exception, RunError)
    assert "failed  judge" in unset.output
    with ModelServer(lambda body: "It is fine.") as server:
        assert "failed  judge" in run("doctor", dataset, RUBRICMILL_JUDGE_BASE_URL=server.url).output


def test_doctor_notices_a_shard_that_was_copied_badly(dataset, tmp_path):
    copy = shutil.copytree(dataset, tmp_path / "copy")
    shard = next((copy / "data").iterdir())
    shard.write_bytes(shard.read_bytes()[:-10])
    assert "failed  shards" in run("doctor", copy).output


def test_doctor_reads_each_benchmark(tmp_path):
    write_rows(tmp_path / "sound.jsonl", word_problems(3))
    write_rows(tmp_path / "blank.jsonl", [{"prompt": "?"}])
    benchmarks = [{"name": name, "path": f"{name}.jsonl"} for name in ("absent", "blank", "sound")]
    with ModelServer(lambda body: "OK", models=["test-model"]) as server:
        result = run(
            "doctor", write_recipe(tmp_path, ADVICE, models=served_by(server), benchmarks=benchmarks)
        )
    assert isinstance(result.exception, RunError)
    failed = [line.partition(":")[0] for line in result.output.splitlines() if line.startswith("failed")]
    assert failed == ["failed  benchmark absent", "failed  benchmark blank"]
    assert "ok      benchmark sound: 3 items can be read" in result.output
    assert not (tmp_path / "build").exists()


def test_doctor_on_a_recipe(tmp_path):
    with ModelServer(lambda body: "OK", models=["test-model"]) as server:
        models = served_by(server) | {"teacher": {"model": "missing"}, "writer": {"batch": "files"}}
        result = run("doctor", write_recipe(tmp_path, [CODE], models=models))
    assert isinstance(result.exception, RunError)
    lines = result.output.splitlines()
    assert [line.partition(":")[0] for line in lines if not line.startswith("ok")] == ["failed  teacher"]
    assert (
        "ok      verifier tests: it runs in the sandbox (bubblewrap), and its probes hold on the first rows"
        in lines
    )
    assert not (tmp_path / "build").exists()
