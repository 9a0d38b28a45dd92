from collections import Counter

import pytest

from rubricmill.core.records import Prompt
from testbed.sources import outcomes

MMLU = {"prompt": 0, "choices": [1, 2, 3, 4], "answer": 5}
PAIRS = ("responses", "preferences")

# The file, its prompts, and what each of them comes with.
FILES = [
    ("gsm8k/test.jsonl.gz", 1319, ("answer", "reference")),
    ("gsm8k/example_model_solutions.jsonl.gz", 1319, ("answer", "reference", "responses")),
    ("gsm_hard/gsmhardv2.jsonl.gz", 1319, ("answer",)),
    ("humaneval/HumanEval.jsonl.gz", 164, ("verifiers", "reference")),
    ("ifeval/input_data.jsonl.gz", 541, ("verifiers",)),
    ("llmbar/natural.json.gz", 100, PAIRS),
    ("lmsys_rephrase/humaneval_python.jsonl.gz", 147, ()),
    ("math500/test.jsonl.gz", 500, ("answer", "reference", "domain")),
    ("math_rollouts/math_cot_100.jsonl.gz", 100, ("answer", "reference", "responses")),
    ("math_train/math.json.gz", 7474, ()),
    *((f"mgsm/mgsm_{language}.tsv.gz", 250, ("answer",)) for language in ("de", "es", "ru", "zh")),
    ("mmlu_subset/abstract_algebra_test.csv.gz", 100, ("answer", "choices")),
    ("mt_bench/question.jsonl.gz", 80, ("domain",)),
    ("pandalm/testset-v1.json.gz", 999, PAIRS),
    ("self_instruct/seed_tasks.jsonl.gz", 175, ("reference",)),
    ("svamp/SVAMP.json.gz", 1000, ("answer",)),
]


@pytest.mark.parametrize(("name", "count", "carried"), FILES)
def test_public_files(public_data, name, count, carried):
    columns = {"prompt": 0, "answer": 1} if ".tsv" in name else MMLU if ".csv" in name else {}
    rows = outcomes(public_data / name, columns=columns)
    prompts = [row for row in rows if isinstance(row, Prompt)]
    assert len(prompts) == count
    assert {row.reason for row in rows if not isinstance(row, Prompt)} <= {"empty"}
    assert all(getattr(prompt, field) for prompt in prompts for field in carried)


def test_answers_agree_between_files_that_write_them_differently(public_data):
    marked = outcomes(public_data / "gsm8k/test.jsonl.gz")
    worded = outcomes(public_data / "gsm8k/example_model_solutions.jsonl.gz")
    assert [(row.id, row.answer) for row in marked] == [(row.id, row.answer) for row in worded]

    stated = outcomes(public_data / "math500/test.jsonl.gz")
    boxed = outcomes(public_data / "math500/test.jsonl.gz", columns={"answer": "solution"})
    agreement = Counter(
        box.answer and box.answer == row.answer for row, box in zip(stated, boxed, strict=True)
    )
    assert agreement[False] == 0 and agreement[True] > 490
