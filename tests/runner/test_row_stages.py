"""The runner's promises, shown on a stage that only counts words."""

import asyncio

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rubricmill.core.errors import Drop, InputError, ModelError, Pending, RunError
from rubricmill.core.hashing import digest
from rubricmill.core.records import Prompt, Record
from rubricmill.runner import rows as row_runs
from rubricmill.runner.engine import LocalEngine
from rubricmill.runner.memo import Attempt
from rubricmill.runner.run import run_stage
from rubricmill.runner.stage import RowStage
from rubricmill.runner.tables import Span
from testbed.builds import build_of


class Word(Record):
    id: str
    word: str


class Words(RowStage):
    name = "words"
    tables = {"words": Word}
    inputs = ("unique_prompts",)
    prompts = "unique_prompts"
    setting = 1

    def __init__(self, context, **attributes):
        super().__init__(context)
        self.seen = []
        vars(self).update(attributes)

    def fingerprint(self):
        return self.setting

    async def work(self, row, out):
        text = row.one("unique_prompts", Prompt).messages[-1].content
        self.seen.append(text)
        out.extend(Word(id=row.id, word=word) for word in text.split())
        signals = {
            "drop": Drop("too_easy", "all pass"),
            "wait": Pending("batch"),
            "fail": ModelError("HTTP 400"),
        }
        if text.split()[0] in signals:
            raise signals[text.split()[0]]


def run(folder, texts, run_id="first", stage_class=Words, **attributes):
    build = build_of(folder, [{"prompt": text} for text in texts]).run("unique_prompts")
    stage = stage_class(build.context, **attributes)
    stage.index = run_stage(stage, Attempt(run_id), LocalEngine())
    return stage


def table(stage, name):
    return stage.context.table(name).scan().collect()


def test_only_new_prompts_are_worked_on_and_removed_ones_leave(tmp_path):
    run(tmp_path, ["red fox", "blue whale"])
    stage = run(tmp_path, ["green frog", "blue whale"], "second")
    assert stage.seen == ["green frog"]
    assert sorted(table(stage, "words")["word"]) == ["blue", "frog", "green", "whale"]


def test_a_changed_setting_works_on_every_prompt_again(tmp_path):
    run(tmp_path, ["red fox", "blue whale"])
    assert sorted(run(tmp_path, ["red fox", "blue whale"], "second", setting=2).seen) == [
        "blue whale",
        "red fox",
    ]


def test_a_prompt_that_moved_in_its_file_keeps_its_result_under_its_new_position(tmp_path):
    run(tmp_path, ["drop this"])
    stage = run(tmp_path, ["red fox", "drop this"], "second")
    assert stage.seen == ["red fox"]
    assert table(stage, "words_left").select("source_row", "reason").rows() == [(1, "too_easy")]


def test_a_drop_keeps_its_evidence_and_a_failure_keeps_nothing(tmp_path):
    stage = run(tmp_path, ["drop one", "wait two", "fail three"])
    assert table(stage, "words")["word"].to_list() == ["drop", "one"]
    assert (stage.index.dropped, stage.index.pending) == ({"model_error": 1, "too_easy": 1}, {"batch": 1})


def test_pending_and_failed_prompts_are_tried_again_by_the_next_run_only(tmp_path):
    texts = ["drop one", "wait two", "fail three", "keep four"]
    run(tmp_path, texts)
    assert run(tmp_path, [*texts, "keep five"]).seen == ["keep five"]
    assert sorted(run(tmp_path, [*texts, "keep five"], "second").seen) == ["fail three", "wait two"]


def test_a_crash_leaves_the_last_result_whole(tmp_path):
    class Crashing(Words):
        async def work(self, row, out):
            raise RunError("the server has gone")

    before = run(tmp_path, ["red fox"])
    with pytest.raises(RunError, match="server has gone"):
        run(tmp_path, ["red fox", "blue whale"], "second", Crashing)
    assert table(before, "words")["word"].to_list() == ["red", "fox"]


def test_a_deleted_part_is_made_again(tmp_path):
    first = run(tmp_path, ["red fox"])
    first.context.table("words").paths[0].unlink()
    assert table(run(tmp_path, ["red fox"], "second"), "words")["word"].to_list() == ["red", "fox"]


def test_a_slow_prompt_does_not_hold_back_later_parts(tmp_path, monkeypatch):
    class Straggler(Words):
        async def work(self, row, out):
            await super().work(row, out)
            if len(self.seen) == 1:
                async with asyncio.timeout(60):
                    while len(self.seen) < 12:
                        await asyncio.sleep(0.01)

    monkeypatch.setattr(row_runs, "PAID_ROWS_A_PART", 3)
    stage = run(tmp_path, [f"prompt {number}" for number in range(12)], stage_class=Straggler)
    assert len(stage.context.table("words").files) > 1
    assert table(stage, "words")["id"].is_sorted()


def test_results_survive_a_change_in_the_number_of_parts(tmp_path, monkeypatch):
    texts = [f"prompt {number}" for number in range(20)]
    before = table(run(tmp_path, texts), "words")
    monkeypatch.setattr(row_runs, "PAID_ROWS_A_PART", 3)
    stage = run(tmp_path, texts, "second")
    assert stage.seen == []
    assert table(stage, "words").equals(before)


def test_tables_from_a_newer_release_are_refused(tmp_path):
    stage = run(tmp_path, ["red fox"])
    stage.context.store.commit(stage.index.model_copy(update={"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade"):
        stage.context.table("words")


@given(rows=st.integers(0, 600_000), salt=st.integers(0, 1000))
def test_spans_hold_every_id_once(rows, salt):
    ids = pl.DataFrame({"id": ["0" * 20, "8" + "0" * 19, "f" * 20, *(digest([salt, n]) for n in range(50))]})
    assert sum(ids.filter(span.holds).height for span in Span.covering(rows)) == ids.height
