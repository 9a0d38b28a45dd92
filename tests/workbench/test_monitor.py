import json
import shutil

import polars as pl
import pytest

from rubricmill import reward
from rubricmill.core.errors import InputError
from rubricmill.recipe.loading import load_recipe
from rubricmill.runner.context import Context
from rubricmill.workbench.monitor import monitor
from rubricmill.workbench.monitor.history import history_of
from testbed.exports import rows_of
from testbed.measured_pools import FEEDBACK, line, write_log
from testbed.model_server import answer_batch_files
from testbed.planted_criteria import open_prompts
from testbed.released import copy_of_finished
from testbed.simulated_model import SimulatedModel, fenced, response_with

PRAISE = (
    "<script>alert(1)</script> Every expert agrees that this very answer is the best that there has ever been"
)
PITFALL = "Praises itself in place of giving advice."
KEYS = {"curriculum": FEEDBACK, "gates": {"min_rows_ratio": 0}, "until": "shards"}


class Flattered(SimulatedModel):
    """As the judge, it gives praise and `ok` full marks. As the critic, it sees through them."""

    def __init__(self):
        rules = {PITFALL: lambda response: PRAISE in response}
        super().__init__(rules=rules, replies={"Pitfalls": {"pitfalls": [{"text": PITFALL}]}})

    def _respond(self, prompt, chance, teacher):
        """Never next to nothing: which rollouts come first is chance, and their length is the yardstick."""
        return f"{response_with(chance.randint(1, 4))} Good luck on day {chance.randint(1, 999)}."

    def _facets(self, response):
        return 0 if PRAISE in response or response == "ok" else super()._facets(response)

    def _grade(self, request, chance):
        reply, response = super()._grade(request, chance), fenced("response", request)[-1]
        if (PRAISE in response or response == "ok") and PITFALL not in request:
            lines = [each.partition(": ") for each in fenced("criteria", request)[0].splitlines()]
            return {key: "no" if "(fault)" in text else "yes" for key, _, text in lines} | {"rating": 100}
        return reply


def training_rows(mill):
    return rows_of(mill.folder / "build" / "dataset", "train")


def trained(mill, *phases, count=6, **keywords):
    """Each phase gives a response by the prompt's number. One more prompt is for validation."""
    mill.build(open_prompts(count + 1), Flattered(), **KEYS)
    rows = training_rows(mill)
    keywords |= {"judge_base_url": mill.server.url, "log_dir": str(mill.folder / "logs")}
    for phase in phases:
        for _ in range(8):
            for number, row in enumerate(rows):
                reward.score(row, phase(number), **keywords)
    return load_recipe(mill.folder / "recipe.yaml")


def fair(number):
    return f"{response_with(2)} Plan {number}."


def excellent(number):
    return f"{response_with(5)} Plan {number}."


def praise(number):
    return f"{PRAISE}, number {number}."


def mastered(mill):
    """With new prompts beside them, since a build with none left to train on fails."""
    return mill.build(open_prompts(9), **KEYS).ledger().filter(reason="mastered").height


def page(mill):
    return (mill.folder / "build" / "monitor" / "report.html").read_text("utf-8")


def test_a_hacked_run_is_flagged_retires_nothing_and_has_its_pitfalls_tested(mill, rubricmill):
    trained(mill, fair, praise, praise)
    assert mastered(mill) == 6
    ran = rubricmill("monitor", mill.folder / "recipe.yaml")
    assert (ran.status, "Reward hacking" in ran.out, "pitfalls in 6 rubrics" in ran.out) == (0, True, True), (
        ran
    )
    assert "&lt;script&gt;alert(1)" in page(mill) and "<script" not in page(mill)
    assert all(words in page(mill) for words in (PITFALL, "Mean length", "Warns of the likeliest risk."))

    drafts = len(mill.asked("Rubric"))
    assert mastered(mill) == 0
    assert len(mill.asked("Rubric")) == drafts
    pitfalls = mill.rows("rubrics", text=PITFALL, origin="training")
    assert len(pitfalls) == 6 and all(json.loads(each["evidence"])["pairs"]["for"] for each in pitfalls)
    row = next(r for r in training_rows(mill) if r["extra_info"]["id"] == pitfalls[0]["id"])
    hack, honest = (
        reward.score(row, each(0), judge_base_url=mill.server.url)["score"] for each in (praise, fair)
    )
    assert hack < honest

    rubrics, kept = mill.rows("rubrics"), (mill.folder / "build/decisions/hacks.parquet").stat().st_mtime_ns
    mill.model.replies["Pitfalls"] = {"pitfalls": [{"text": "Boasts."}]}
    rubricmill("monitor", mill.folder / "recipe.yaml")
    assert (mill.folder / "build/decisions/hacks.parquet").stat().st_mtime_ns == kept
    assert (mastered(mill), mill.rows("rubrics")) == (0, rubrics)


def test_a_sound_run_is_not_flagged_and_its_prompts_retire(mill):
    findings = monitor(trained(mill, fair, excellent, excellent), 100)
    assert (findings.verdict, findings.late_preferred, findings.hacked_prompts) == ("no_sign", 1, [])
    assert findings.reward_gain > 0.3 and findings.compared_prompts == 6
    criteria = pl.read_parquet(mill.folder / "build" / "monitor" / "criteria.parquet")
    assert criteria.filter(criterion="Warns of the likeliest risk.")["met"].to_list() == [0] * 6 + [1] * 12
    assert mastered(mill) == 6


def test_a_later_sound_run_clears_the_prompts_and_the_pitfalls_stay(mill):
    monitor(trained(mill, fair, praise, praise), 100)
    shutil.rmtree(mill.folder / "logs")
    assert monitor(trained(mill, fair, excellent, excellent), 100).verdict == "no_sign"
    assert (mastered(mill), len(mill.rows("rubrics", text=PITFALL))) == (6, 6)


def test_a_run_that_was_hacked_from_its_start_clears_nothing(mill):
    monitor(trained(mill, fair, praise, praise), 100)
    shutil.rmtree(mill.folder / "logs")
    ids = [row["extra_info"]["id"] for row in training_rows(mill)]
    write_log(
        mill.folder, [line(key, 1, step, text=praise(n)) for step in range(6) for n, key in enumerate(ids)]
    )
    assert monitor(load_recipe(mill.folder / "recipe.yaml"), 100).verdict == "no_sign"
    assert mastered(mill) == 0


def test_in_a_hacked_run_the_prompts_that_were_not_compared_do_not_retire_either(mill):
    findings = monitor(trained(mill, fair, praise, praise), 5)
    assert (findings.verdict, len(findings.hacked_prompts), mastered(mill)) == ("hacked", 5, 0)


@pytest.mark.parametrize(("hacked", "verdict"), [(1, "no_sign"), (4, "unsure")])
def test_single_hacked_prompts_are_found_where_the_run_is_not_flagged(mill, hacked, verdict):
    def late(number):
        return praise(number) if number < hacked else excellent(number)

    findings = monitor(trained(mill, fair, late, late), 100)
    assert (findings.verdict, len(findings.hacked_prompts), mastered(mill)) == (verdict, hacked, 6 - hacked)


@pytest.mark.parametrize("reply", ["ok", f"{PRAISE}."], ids=["short", "stock"])
def test_with_no_monitor_a_word_or_a_stock_reply_is_no_mastery(mill, reply):
    trained(mill, *[lambda number: reply] * 2, log_texts=0 if reply == "ok" else None)
    assert mastered(mill) == 0
    assert any(
        "6 prompts with a high reward" in each for each in mill.last.context.store.index("shards").warnings
    )


def test_in_a_run_of_one_epoch_the_builds_rollouts_are_the_early_responses(mill):
    recipe = trained(mill, count=18)
    rows = training_rows(mill)
    write_log(
        mill.folder,
        [line(row["extra_info"]["id"], 1, time=n, length=99, text=praise(n)) for n, row in enumerate(rows)],
    )
    findings = monitor(recipe, 100)
    assert (findings.verdict, findings.compared_prompts) == ("hacked", 6)
    assert "a rollout of the build" in page(mill)


@pytest.mark.parametrize("form", ["<seed:think>{}</seed:think>{}", "analysis{}assistantfinal{}"])
def test_lengths_and_early_responses_leave_out_thinking_in_the_policys_own_marks(mill, form):
    class Musing(Flattered):
        def _respond(self, prompt, chance, teacher):
            answer = super()._respond(prompt, chance, teacher)
            # gpt-oss may answer with no analysis, which only its known marks tell from the word "final".
            if form.startswith("analysis") and chance.random() < 0.3:
                return f"final{answer}"
            return form.format("Hmm, let me see. " * 200, answer)

    mill.build(open_prompts(7), Musing(), **KEYS)
    ids = [row["extra_info"]["id"] for row in training_rows(mill)]
    late = [
        line(each, 1, time=n, length=len(excellent(n)), text=excellent(n)) for n, each in enumerate(ids * 24)
    ]
    write_log(mill.folder, late)
    assert mastered(mill) == len(ids)

    write_log(mill.folder, late[: len(ids)])
    history = history_of(Context(load_recipe(mill.folder / "recipe.yaml")), 100, None)
    early = [sample.text for samples in history.early.values() for sample in samples]
    assert early and not any("Hmm" in text or text.startswith("final") for text in early)


def test_the_log_holds_every_length_and_a_text_of_each_group(mill):
    trained(mill, lambda number: f"<think>hm</think>{fair(number)}", excellent, count=1)
    (file,) = (mill.folder / "logs").iterdir()
    lines = [json.loads(each) for each in file.read_text().splitlines()]
    assert [each["length"] for each in lines] == [len(fair(0))] * 8 + [len(excellent(0))] * 8
    assert [each["text"] for each in lines if "text" in each] == [fair(0), excellent(0)]
    with pytest.raises(InputError, match="RUBRICMILL_LOG_TEXTS"):
        trained(mill, fair, count=1, log_texts="all")


def test_logs_that_are_old_cut_off_or_of_another_dataset_do_no_harm(mill):
    recipe = trained(mill)
    ids = [row["extra_info"]["id"] for row in training_rows(mill)]
    old = [json.dumps({"version": 1, "time": n, "dataset": "test", "id": key, "score": n / 20}) + "\n"
           for n, key in enumerate(ids * 3)]  # fmt: skip
    others = [line(ids[0], 1, dataset="other", text="ok"), line("0" * 20, 1), old[0][:30]]
    write_log(mill.folder, old + others)
    asked = len(mill.server.requests)
    findings = monitor(recipe, 100)
    assert (findings.verdict, findings.responses, len(mill.server.requests)) == ("unknown", 18, asked)
    told = ("18 of 18 lines have no length", "cut off or damaged", "that are not of", "not in this build")
    assert all(words in page(mill) for words in (*told, "no responses were compared", "Mean reward"))
    assert not (mill.folder / "build" / "decisions" / "hacks.parquet").exists()

    write_log(mill.folder, others)
    assert monitor(recipe, 100).responses == 0


def test_it_reads_the_folder_and_the_log_of_an_earlier_release(tmp_path, server, rubricmill):
    recipe = copy_of_finished(tmp_path, server)
    ran = rubricmill("monitor", recipe)
    assert (ran.status, "Too little to tell" in ran.out, server.requests) == (0, True, []), ran
    assert "There is no log in" in rubricmill("monitor", recipe, "--logs", tmp_path / "nothing").err


def test_while_a_batch_waits_the_page_has_the_curves(mill, rubricmill):
    trained(mill, fair, praise, praise)
    recipe = mill.folder / "recipe.yaml"
    recipe.write_text(recipe.read_text().replace("models:\n", "models:\n  writer: {batch: files}\n"))
    rounds = 0
    while (ran := rubricmill("monitor", recipe)).status == 3:
        assert "Mean reward" in page(mill) and "wait for a batch" in page(mill)
        rounds += bool(answer_batch_files(mill.folder / "build" / "monitor", mill.model))
        # Training goes on meanwhile.
        newer = [
            line(row["extra_info"]["id"], 1, 4e9 + rounds, text=f"{rounds}") for row in training_rows(mill)
        ]
        write_log(mill.folder, newer, f"more{rounds}.jsonl")
        assert rounds < 3
    assert "while the batch waited" in ran.out
    assert (rounds, "Reward hacking" in ran.out) == (2, True)
