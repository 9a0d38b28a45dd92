import asyncio
import json
from collections import Counter

import polars as pl
import pytest

from rubricmill import reward
from rubricmill.core.errors import RunError
from testbed.measured_pools import FEEDBACK, chosen, line, pool, solved, write_log
from testbed.policies import number_in


def shipped(folder, split="train"):
    rows = pl.read_parquet(folder / f"build/dataset/data/{split}-*.parquet").to_dicts()
    return {number_in(row["prompt"][-1]["content"]): row for row in rows}


def train_on(row, responses, folder):
    """Score responses as verl would, with the log switched on."""

    async def score_all():
        for response in responses:
            await reward.compute_score(
                data_source=row["data_source"],
                solution_str=response,
                ground_truth=row["reward_model"]["ground_truth"],
                extra_info=row["extra_info"],
                log_dir=str(folder / "logs"),
            )

    asyncio.run(score_all())


def test_the_build_after_training_retires_promotes_and_leans(tmp_path):
    domains = ["math", "code"]
    band = [solved(n, domain=domains[n % 2]) for n in range(20)]
    unsolved = [solved(n, passes=0, of=16, domain=domains[n % 2]) for n in range(20, 40)]
    nearly = [solved(40, passes=1, of=16, domain="math")]
    pool(tmp_path, band + unsolved + nearly, until="shards", curriculum=FEEDBACK)
    first, validation = shipped(tmp_path), shipped(tmp_path, "validation")
    assert first.keys() | validation.keys() == set(range(20))

    learned = {number for number in first if number % 2 == 0}
    for number, row in (first | validation).items():
        right, wrong = f"\\boxed{{{7000 + number}}}", "\\boxed{1}"
        late = [right] * 16 if number in learned | validation.keys() else [right, wrong, wrong, wrong] * 4
        train_on(row, [wrong] * 4 + late, tmp_path)

    build = pool(tmp_path, until="shards", curriculum=FEEDBACK)
    second = shipped(tmp_path)
    promoted = second.keys() - first.keys()
    assert first.keys() - second.keys() == learned
    assert len(promoted) == len(learned)
    assert 40 in promoted
    assert sum(number % 2 for number in promoted) >= len(promoted) - 3
    assert shipped(tmp_path, "validation").keys() == validation.keys()
    ledger = {row["source_row"]: row for row in build.ledger().to_dicts()}
    assert len(ledger) == 41
    assert {(ledger[n]["status"], ledger[n]["reason"]) for n in learned} == {("dropped", "mastered")}
    assert {(ledger[n]["status"], ledger[n]["reason"]) for n in promoted} == {("kept", "promoted")}
    assert ledger[min(learned)]["detail"] == "16 of its latest 16 responses in training passed"


@pytest.fixture(scope="module")
def two_domains(tmp_path_factory):
    folder = tmp_path_factory.mktemp("feedback")
    pool(folder, [solved(n, domain=["math", "code"][n % 2]) for n in range(60)])
    return folder, chosen(folder)[1].filter(split="train")


def test_a_size_leans_toward_the_domain_that_lags(two_domains):
    folder, train = two_domains
    scores = {"math": 0.6, "code": 0.1}
    write_log(folder, [line(row["id"], scores[row["domain"]]) for row in train.to_dicts()])
    selection, rows = chosen(folder, curriculum=FEEDBACK | {"size": 30})
    assert selection.facts["domain_rewards"] == scores
    # exp(2 * 0.5) to 1, of 30.
    assert Counter(rows.filter(split="train")["domain"])["code"] == pytest.approx(22, abs=1)


def test_foreign_damaged_and_newer_lines_are_reported_and_change_nothing(two_domains):
    folder, train = two_domains
    mastering = line(train["id"][0], 1.0, passed=True)
    lines = [
        *[line(train["id"][0], 1.0, dataset="another", passed=True)] * 8,
        *[json.dumps(json.loads(mastering) | {"version": 2}) + "\n"] * 8,
        *[line("f" * 20, 1.0, passed=True)] * 8,
        mastering.replace('"score":1.0', '"score":NaN'),
        "[1, 2]\n\n",
        mastering[:40],
    ]
    write_log(folder, lines)
    selection, rows = chosen(folder, curriculum={"feedback": {"logs": ["logs/*.jsonl", "elsewhere"]}})
    assert rows.filter(split="train")["id"].to_list() == train["id"].to_list()
    said = "\n".join(selection.warnings)
    for expected in (
        "3 in `run.jsonl`",
        "8 in `another`",
        "8 log lines in a newer",
        "1 prompts that",
        "`elsewhere`",
    ):
        assert expected in said


def test_the_latest_lines_count_whichever_file_holds_them(two_domains):
    folder, train = two_domains
    forgotten, learned, barely_seen = train["id"][:3]
    late = [line(forgotten, 0.2, 9.0)] * 4 + [line(learned, 0.8, 9.0)] * 16 + [line(barely_seen, 1.0)] * 3
    write_log(folder, late + [line(forgotten, 1.0, 1.0)] * 40 + [line(learned, 0.0, 1.0)] * 40)
    selection, _ = chosen(folder, curriculum=FEEDBACK)
    assert selection.left.select("id", "reason").rows() == [(learned, "mastered")]


def test_mastering_everything_says_what_to_do(two_domains):
    folder, train = two_domains
    write_log(folder, [line(each, 1.0, passed=True) * 4 for each in train["id"]])
    with pytest.raises(RunError, match="Add harder prompts"):
        chosen(folder, curriculum=FEEDBACK)


def test_a_log_line_cut_inside_a_character_is_only_counted(two_domains):
    folder, train = two_domains
    write_log(folder, [line(train["id"][0], 1.0)])
    with (folder / "logs/run.jsonl").open("ab") as log:
        log.write('{"dataset": "é'.encode()[:-1])
    selection, _ = chosen(folder, curriculum=FEEDBACK)
    assert "1 in `run.jsonl`" in "\n".join(selection.warnings)
