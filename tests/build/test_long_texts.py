"""Long responses are stored once, and every reader still sees them whole."""

import json
import random
import shutil

import polars as pl
import pytest

from rubricmill import Pipeline
from rubricmill.core.long_texts import MARK_OPENING
from rubricmill.core.records import response_key
from rubricmill.runner.tables import TableStore
from rubricmill.runner.text_columns import marks_in
from rubricmill.workbench.review.catalogue import Catalogue, Search
from testbed.builds import served_by, write_recipe
from testbed.exports import ADVICE, files_of
from testbed.model_server import ModelServer, completion
from testbed.simulated_model import SimulatedModel

KEYS = {"rubrics": {"trial": {"cases": 0, "pairs": 0}}, "difficulty": {"rollouts": 4, "keep": [0, 1]}}


def long_text(seed):
    return "Musing " + " ".join(map(str, random.Random(seed).choices(range(10**6), k=900)))


IMPORTED = [f"<think>\n{long_text(n)} imported\n</think>\n\nSo: \\boxed{{{7 + n % 2}}}" for n in range(4)]
ROWS = [
    {"prompt": "What is 12 + 30?", "answer": "42"},
    {"prompt": "How many days has a week?", "answer": "7", "rollouts": IMPORTED},
    ADVICE[0],
]


def talkative():
    model = SimulatedModel()

    def answer(body):
        reply = model(body)
        if not isinstance(reply, str):
            return reply
        # An open-ended answer is long too, since that is what the decisions keep.
        ending = "" if "boxed" in reply else f" {long_text(reply + 'answer')}\n"
        return completion(reply + ending, reasoning_content=f"\n{long_text(reply)}\n")

    return ModelServer(answer)


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    with talkative() as server:
        Pipeline(write_recipe(folder, ROWS, models=served_by(server), **KEYS)).build()
    return folder


@pytest.fixture
def copied(sound, tmp_path, server):
    """A plain copy, which has no hard links."""
    shutil.copytree(sound, tmp_path, dirs_exist_ok=True)
    return Pipeline(write_recipe(tmp_path, models=served_by(server), **KEYS))


def text_files(folder):
    return sorted(folder.glob("texts/*/*"))


def test_a_text_is_one_file_whichever_folders_hold_it(sound):
    cache, tables, decisions = (
        text_files(sound / "build" / name) for name in ("cache", "tables", "decisions")
    )
    files = [*cache, *tables, *decisions]
    assert cache and decisions and len(tables) >= len(cache) + len(IMPORTED)
    assert len({path.stat().st_ino for path in files}) == len(tables)
    assert not any(b"Musing" in path.read_bytes() for path in sound.glob("build/*/*.sqlite*"))
    assert not any(
        "Musing" in pl.read_parquet(path).write_json() for path in sound.glob("build/tables/*/*.parquet")
    )


def test_a_near_miss_is_read_from_the_file_of_its_original(sound):
    store = TableStore(sound / "build" / "tables")
    near_misses, responses = (
        store.table(name).as_stored.scan().collect() for name in ("near_misses", "rubric_responses")
    )
    names, originals = (set(marks_in([each.lazy()])["name"]) for each in (near_misses, responses))
    assert names and names <= originals
    restored = store.table("near_misses").scan().collect()
    assert [response_key(text) for text in restored["text"]] == restored["key"].to_list()


def test_every_reader_shows_the_texts(sound, rubricmill):
    recipe = sound / "recipe.yaml"
    pipeline = Pipeline(recipe)
    rollouts = pipeline.table("rollouts")
    assert rollouts.filter(pl.col("sample").is_null())["text"].to_list() == IMPORTED
    assert rollouts["text"].str.starts_with("<think>\nMusing").all()
    assert [each["text"] for each in pipeline.table("raw_prompts")["responses"][1]] == IMPORTED

    lines = rubricmill("sql", recipe, "select text from rollouts", "--jsonl").out.splitlines()
    assert [json.loads(line)["text"] for line in lines] == rollouts["text"].to_list()
    query = "select responses[1].text as text from tested_prompts where answer = '7'"
    assert json.loads(rubricmill("sql", recipe, query, "--jsonl").out) == {"text": IMPORTED[0]}

    report = (sound / "build" / "report.html").read_text()
    for shown in (report, rubricmill("explain", recipe, "days has a week").out):
        assert long_text(0)[:14] in shown and MARK_OPENING not in shown
    search = Search(words="musing imported", within="responses")
    assert Catalogue(TableStore(sound / "build" / "tables")).find(search, [], 0, 5)[0] == 1


def test_the_tables_need_no_cache(copied, sound, tmp_path):
    shutil.rmtree(tmp_path / "build" / "cache")
    assert copied.table("rollouts").equals(Pipeline(sound / "recipe.yaml").table("rollouts"))


@pytest.mark.parametrize("lost", ["tables", "tables/texts"])
def test_lost_tables_are_made_again_with_no_call(copied, sound, tmp_path, server, lost):
    shutil.rmtree(tmp_path / "build" / lost)
    copied.build()
    assert not server.requests
    assert copied.table("rollouts").equals(Pipeline(sound / "recipe.yaml").table("rollouts"))
    assert files_of(tmp_path / "build" / "dataset") == files_of(sound / "build" / "dataset")


def test_a_damaged_text_is_named_and_then_made_again(copied, tmp_path, server, rubricmill):
    before, path = copied.table("rollouts"), text_files(tmp_path / "build" / "tables")[0]
    path.write_bytes(path.read_bytes()[:-9])
    failed = rubricmill(
        "sql", tmp_path / "recipe.yaml", "select text from rollouts union select text from responses"
    )
    assert failed.status and path.name in "".join(failed.err.split())
    copied.build()
    assert copied.table("rollouts").equals(before) and not server.requests


def test_a_lost_text_of_the_decisions_stops_the_build(copied, tmp_path, rubricmill):
    text_files(tmp_path / "build" / "decisions")[0].unlink()
    failed = rubricmill("build", tmp_path / "recipe.yaml")
    assert failed.status == 1 and "Restore it from a backup" in " ".join(failed.err.split())


def test_texts_leave_the_tables_with_their_prompts(copied, tmp_path, server):
    before = len(text_files(tmp_path / "build" / "tables"))
    write_recipe(tmp_path, ROWS[::2], models=served_by(server), **KEYS)
    copied.build()
    assert len(text_files(tmp_path / "build" / "tables")) == before - len(IMPORTED)
