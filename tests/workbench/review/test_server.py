"""The review page's server, over HTTP."""

import json
import urllib.error
import urllib.request
from urllib.parse import urlencode

import pytest

from rubricmill import Pipeline, reward
from rubricmill.build.lock import build_lock
from rubricmill.core.records import Check, Criterion
from rubricmill.stages.rubrics.inputs import edits
from rubricmill.stages.rubrics.inputs.edits import read_edits
from rubricmill.workbench.review import reviewing
from testbed.builds import served_by, write_recipe, write_rows
from testbed.exports import rows_of, word_problems
from testbed.pools import questions
from testbed.simulated_model import FACETS, TASK
from tests.workbench.review.texts import LONG, VAGUE


class Client:
    def __init__(self, address):
        self.address = address

    def ask(self, path, body=None, **headers):
        data, headers = body and json.dumps(body).encode(), {"Content-Type": "application/json"} | headers
        with urllib.request.urlopen(
            urllib.request.Request(f"{self.address}/api/{path}", data, headers)
        ) as reply:
            return json.load(reply)

    def refusal(self, *arguments, **headers):
        with pytest.raises(urllib.error.HTTPError) as refused:
            self.ask(*arguments, **headers)
        with refused.value as reply:
            return reply.code, reply.read().decode()

    def find(self, **search):
        return self.ask(f"records?{urlencode(search)}")

    def rubric(self, words):
        (record,) = self.find(words=words)["records"]
        return record["id"], self.ask(f"prompts/{record['id']}")["rubric"]


@pytest.fixture
def page(recipe):
    with reviewing(recipe, 0) as address:
        yield Client(address)


def changed(rows, place, **cells):
    return [row | cells if at == place else row for at, row in enumerate(rows)]


ASKED = questions(1)[0]["prompt"]


def test_every_record_is_found_by_its_words_its_id_and_its_outcome(page, recipe):
    ledger = Pipeline(recipe).ledger()
    listed = [record for start in (0, 60) for record in page.find(start=start)["records"]]
    assert [record["id"] for record in listed] == ledger["id"].to_list()
    for search, count in [
        ({"words": word_problems(70)[-1]["prompt"].upper()}, 1),
        ({"words": ledger["id"][5][:8]}, 1),
        ({"words": "feels RIGHT"}, 5),
        ({"words": "<b>bold</b> explain"}, 1),
        ({"words": ".* ("}, 0),
        ({"words": "zugzwang"}, 0),
        ({"words": "Zugzwang", "within": "responses"}, 1),
        ({"outcome": "duplicate"}, 1),
        ({"outcome": "unreadable"}, 1),
        ({"domain": "math", "outcome": "kept"}, 70),
    ]:
        assert page.find(**search)["total"] == count, search


def test_the_doubtful_rubric_comes_first_with_its_whole_responses_and_story(page):
    first, *others = page.find(view="to_review")["records"]
    assert (first["doubt"].startswith("failed: "), len(others)) == (True, 4)
    assert LONG in [response["text"] for response in page.ask(f"prompts/{first['id']}")["responses"]]
    assert {"Ledger", "Verdicts", "Shard"} <= {
        each["title"] for each in page.ask(f"prompts/{first['id']}/story")
    }


def test_the_scores_shown_for_an_edit_are_those_that_the_trainer_then_gets(page, recipe, judge, monkeypatch):
    monkeypatch.setenv("RUBRICMILL_JUDGE_BASE_URL", judge.url)
    key, rubric = page.rubric(ASKED)
    rows = changed(
        changed(rubric["rows"], 2, weight="4"), 3, criterion="", dropped=rubric["rows"][3]["criterion"]
    )
    tried = page.ask(f"prompts/{key}/try", {"rows": rows})
    assert not recipe.with_name("edits.csv").exists()
    page.ask(f"prompts/{key}/save", {"rows": rows, "base": rubric["revision"]})
    responses = [each for each in page.ask(f"prompts/{key}")["responses"] if each.get("label")]

    def scores():
        (row,) = [
            row for row in rows_of(recipe.with_name("build") / "dataset") if row["extra_info"]["id"] == key
        ]
        return {each["key"]: [reward.score(row, each["text"])["score"]] * 2 for each in responses}

    before = scores()
    Pipeline(recipe).build()
    for shown, real in ((rubric["built_scores"], before), (tried["scores"], after := scores())):
        assert {name: pytest.approx(shown[name]) for name in real} == real
    assert before != after
    assert page.ask(f"prompts/{key}")["rubric"]["result"]["evidence_level"] == "person_edited"


def test_what_is_at_stake_follows_the_formula_and_a_new_criterion_gives_a_range(page):
    key, rubric = page.rubric(ASKED)
    rows = [row | {"weight": "1"} for row in rubric["rows"]]
    rows.append({"criterion": "Names a tool.", "weight": "1", "exported": rows[0]["exported"]})
    tried = page.ask(f"prompts/{key}/try", {"rows": changed(rows, 1, criterion="Lists its steps.")})
    task, reworded, *_, dropped, new = tried["criteria"]
    assert (rows[0]["criterion"], task["stake"]) == (TASK, pytest.approx(2 * reworded["stake"]))
    assert (reworded["is_reworded"], reworded["verdicts"]) == (
        True,
        rubric["tried"]["criteria"][1]["verdicts"],
    )
    assert (dropped["graded_as"], dropped["stake"], "undecidable" in dropped["verdicts"]) == (
        VAGUE,
        None,
        True,
    )
    assert set(new["verdicts"]) == {None}
    assert all(high > low for low, high in tried["scores"].values())


def test_an_edit_outlasts_a_rebuild_that_drops_its_prompt(page, recipe):
    key, rubric = page.rubric(ASKED)
    write_rows(recipe.with_name("prompts.jsonl"), word_problems(70))
    Pipeline(recipe).build()
    assert page.find(words=ASKED)["total"] == 0
    page.ask(
        f"prompts/{key}/save",
        {"rows": changed(rubric["rows"], 0, decision="approve"), "base": rubric["revision"]},
    )
    assert read_edits(recipe.with_name("edits.csv"))[key].decision == "approved"


def test_while_a_build_runs_the_list_stays_and_edits_are_saved(page, recipe):
    key, rubric = page.rubric(ASKED)
    write_rows(recipe.with_name("prompts.jsonl"), [*word_problems(3), *questions(1)])
    Pipeline(recipe).build(until="raw_prompts")
    with build_lock(recipe.with_name("build")):
        summary = page.ask("summary")
        page.ask(
            f"prompts/{key}/save",
            {"rows": changed(rubric["rows"], 0, decision="reject"), "base": rubric["revision"]},
        )
    assert (summary["progress"]["records"], "A build is running" in summary["notices"][0]) == (77, True)
    assert page.ask("summary")["progress"]["records"] == 4


def test_a_rejection_can_be_withdrawn_after_the_build_has_dropped_the_prompt(page, recipe):
    key, rubric = page.rubric(ASKED)
    page.ask(
        f"prompts/{key}/save",
        {"rows": changed(rubric["rows"], 0, decision="reject"), "base": rubric["revision"]},
    )
    assert Pipeline(recipe).build().dropped["rubric_rejected"] == 1
    _, rejected = page.rubric(ASKED)
    assert [row["criterion"] for row in rejected["rows"]] == [row["criterion"] for row in rubric["rows"]]
    page.ask(f"prompts/{key}/save", {"rows": rejected["built_rows"], "base": rejected["revision"]})
    assert "rubric_rejected" not in Pipeline(recipe).build().dropped


def test_withdrawing_an_edit_that_is_built_does_not_leave_it_to_be_approved(page, recipe):
    key, rubric = page.rubric(ASKED)
    page.ask(
        f"prompts/{key}/save",
        {"rows": changed(rubric["rows"], 1, criterion="Bad."), "base": rubric["revision"]},
    )
    Pipeline(recipe).build()
    _, built = page.rubric(ASKED)
    page.ask(f"prompts/{key}/save", {"rows": built["built_rows"], "base": built["revision"]})
    _, withdrawn = page.rubric(ASKED)
    assert (
        page.refusal(f"prompts/{key}/try", {"rows": changed(withdrawn["rows"], 0, decision="approve")})[0]
        == 422
    )
    Pipeline(recipe).build()
    assert page.rubric(ASKED)[1]["rows"] == rubric["rows"]


def test_a_rubric_of_checks_alone_is_scored_with_the_task_that_the_build_adds(page, recipe):
    key, rubric = page.rubric(ASKED)
    check = Check(name="punctuation:no_comma")
    rows = edits.rows_of(key, "", [Criterion(text="Uses no comma.", check=check)])
    rows = changed(rows, 0, decision="approve")
    added = page.ask(f"prompts/{key}/try", {"rows": rows})["added"]
    page.ask(f"prompts/{key}/save", {"rows": rows, "base": rubric["revision"]})
    Pipeline(recipe).build()
    assert Pipeline(recipe).table("rubrics").filter(id=key)["text"].to_list() == ["Uses no comma.", added]
    _, built = page.rubric(ASKED)
    assert built["tried"]["scores"] == built["built_scores"]


def test_an_imported_rubric_keeps_its_scale_and_is_listed_though_it_was_dropped(tmp_path, server):
    points = [{"criterion": text, "points": 10 - 3 * n} for n, text in enumerate(list(FACETS)[:3])]
    answer, rows = server.answer, [{"prompt": ASKED, "rubric": points}, *word_problems(3)]
    server.answer = lambda body: "The same." if body["messages"][-1]["content"] == ASKED else answer(body)
    recipe = write_recipe(tmp_path, rows, models=served_by(server), difficulty={"keep": [0, 1]})
    assert Pipeline(recipe).build().dropped == {"no_contrast": 1}
    with reviewing(recipe, 0) as address:
        assert Client(address).find(view="to_review")["total"] == 1
        assert Client(address).rubric(ASKED)[1]["tier_weights"] == {
            "essential": 10,
            "important": 7,
            "optional": 3,
        }


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://another.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Content-Type": "text/plain"},
        {"Host": "another.test", "Origin": "http://another.test"},
    ],
)
def test_another_origin_cannot_write(page, recipe, headers):
    key, rubric = page.rubric(ASKED)
    body = {"rows": changed(rubric["rows"], 0, decision="reject"), "base": rubric["revision"]}
    assert page.refusal(f"prompts/{key}/save", body, **headers)[0] == 403
    assert not recipe.with_name("edits.csv").exists()
    assert page.ask(f"prompts/{key}/save", body, Origin=page.address)["revision"]


def test_another_host_name_cannot_read(page):
    assert page.refusal("summary", Host="another.test")[0] == 403


def test_rows_that_a_build_would_refuse_and_a_file_that_cannot_be_read_are_never_written(page, recipe):
    key, rubric = page.rubric(ASKED)
    save, base = f"prompts/{key}/save", {"base": rubric["revision"]}
    status, why = page.refusal(save, base | {"rows": changed(rubric["rows"], 1, weight="-2")})
    assert (status, "is no weight" in why) == (422, True)
    recipe.with_name("edits.csv").write_text("shopping,list\nmilk,2\n")
    assert page.refusal(save, base | {"rows": changed(rubric["rows"], 1, weight="2")})[0] == 503
    assert "has no column `id`" in page.ask("summary")["notices"][0]
    assert recipe.with_name("edits.csv").read_text() == "shopping,list\nmilk,2\n"


def test_it_opens_before_the_first_build_and_outlasts_a_typo_in_the_recipe(tmp_path):
    recipe = write_recipe(tmp_path, word_problems(3))
    with reviewing(recipe, 0) as address:
        page = Client(address)
        assert (page.find()["total"], "Nothing has been built" in page.ask("summary")["notices"][0]) == (
            0,
            True,
        )
        Pipeline(recipe).build(until="unique_prompts")
        write_recipe(tmp_path, nmae="x")
        assert "Did you mean `name`?" in page.ask("summary")["notices"][0]
        (record, *_) = page.find(outcome="standing")["records"]
        assert page.ask(f"prompts/{record['id']}")["answer"] == "13"
