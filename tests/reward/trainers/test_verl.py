import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from rubricmill.reward.spec import RewardSpec
from rubricmill.verifiers.kinds import plain_answer, task_verifier
from testbed.exports import rows_of
from testbed.simulated_model import response_with

pytestmark = pytest.mark.integration

HERE = Path(__file__).parent
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def good_and_bad(spec):
    if answer := plain_answer(spec.verifiers):
        # Not plain numbers, so that math-verify has to work beside the antlr that Hydra pins.
        return [rf"\boxed{{\sqrt{{{answer}^2}}}}", r"\boxed{\pi}"]
    if task_verifier(spec.verifiers):
        return ["```python\ndef double(n):\n    return 2 * n\n```", "```python\nexit(0)\n```"]
    return [response_with(5), response_with(0)] if spec.judge else ["calm and grey", "calm, grey"]


def launch_arguments(dataset, folder, environment):
    """What the dataset's own launch script passes to verl."""
    stand_in = folder / "python3"
    stand_in.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    stand_in.chmod(0o755)
    environment = environment | {"PATH": f"{folder}:{os.environ['PATH']}", "MODEL": MODEL}
    printed = subprocess.check_output(
        ["bash", dataset / "launch" / "train_verl.sh"], env=environment, text=True
    )
    return printed.splitlines()[2:]


def test_verl_reads_the_shards_and_calls_the_reward(dataset, judge, tmp_path):
    subprocess.run([HERE / "make_verl_env.sh", sys.executable], check=True)
    specs = [RewardSpec.from_json(row["extra_info"]["reward_spec"]) for row in rows_of(dataset)]
    assert {entry.name for spec in specs for entry in spec.verifiers} == {"answer", "tests", "check"}
    assert any(spec.judge for spec in specs)
    (tmp_path / "responses.json").write_text(
        json.dumps({spec.id: [*good_and_bad(spec), ""] for spec in specs})
    )
    environment = os.environ | {
        "RUBRICMILL_JUDGE_BASE_URL": judge.url,
        "HF_DATASETS_CACHE": str(tmp_path / "cache"),
    }
    overrides = [
        *launch_arguments(dataset, tmp_path, environment),
        "data.filter_overlong_prompts=true",
        f"+reward.custom_reward_function.reward_kwargs.log_dir={tmp_path / 'log'}",
    ]

    python = HERE.parents[2] / ".venv-verl" / "bin" / "python"
    command = [python, HERE / "inside_verl.py", "responses.json", "results.json", *overrides]
    subprocess.run(command, check=True, cwd=tmp_path, env=environment)

    results = json.loads((tmp_path / "results.json").read_text())
    assert results.keys() == {spec.id for spec in specs}
    for good, bad, empty in results.values():
        assert good["reward_score"] > bad["reward_score"] >= empty["reward_score"] == 0
    assert len({tuple(each["reward_extra_info"]) for row in results.values() for each in row}) == 1
    (log,) = (tmp_path / "log").iterdir()
    assert len(log.read_text().splitlines()) == 3 * len(specs)
