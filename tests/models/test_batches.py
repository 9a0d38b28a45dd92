import json
import shutil
import sqlite3

import pytest

from rubricmill.core.errors import InputError, ModelError, Pending, RunError
from rubricmill.models import Reply
from testbed.model_server import Fault, answer_batch_files, batch_result, error
from tests.models.batch_server import BatchServer
from tests.models.clients import GRADE, Grade, ask_many, client, echo, outcomes
from tests.models.test_servers import reasoning_model

ANSWERS = [Reply(f"PROMPT {number}") for number in range(6)]


def files_client(folder, **settings):
    return client(None, folder, batch="files", **settings)


def waiting_lines(folder):
    paths = sorted((folder / "batch" / "requests").iterdir())
    return [json.loads(line) for path in paths for line in path.read_text().splitlines()]


def result_lines(requests):
    return "".join(json.dumps(batch_result(request, echo)) + "\n" for request in requests)


def test_files_hold_one_model_each_and_a_rerun_adds_nothing(tmp_path):
    for _ in range(2):
        models = files_client(tmp_path, roles={"judge": {"model": "j"}})
        replies = outcomes(models, models.ask("policy", "a"), models.ask_json("judge", "b", Grade))
    assert [reply.reason for reply in replies] == ["batch", "batch"]
    judge, policy = waiting_lines(tmp_path)
    assert (judge["method"], judge["url"], judge["body"]["model"]) == ("POST", "/v1/chat/completions", "j")
    assert policy["body"]["messages"] == [{"role": "user", "content": "a"}]
    assert "002-policy.jsonl (1 request for the policy, m)" in models.waiting()[1]


def test_results_may_be_partial_spread_over_files_repeated_and_mixed_with_bad_lines(tmp_path):
    ask_many(files_client(tmp_path), 6)
    requests, results = waiting_lines(tmp_path), tmp_path / "batch" / "results"
    (results / "a.jsonl").write_text("\ufeff" + result_lines(requests[:2]))
    shapeless = json.dumps({"custom_id": requests[5]["custom_id"], "response": {"body": {"text": "x"}}})
    (results / "b.jsonl").write_text(f"{shapeless}\n\n{result_lines(requests[1:3])}" + '{"custom_id": "cut')
    models = files_client(tmp_path)
    assert ask_many(models, 6)[:3] == ANSWERS[:3]
    assert waiting_lines(tmp_path) == requests[3:]
    assert "b.jsonl: 2 of its lines" in models.warnings[0] and "line 5" in models.warnings[0]
    with (results / "a.jsonl").open("a") as file:
        file.write(result_lines(requests[3:]))
    assert ask_many(models, 6) == ANSWERS
    assert (waiting_lines(tmp_path), models.waiting(), models.usage()[0].calls) == ([], [], 6)


def test_results_may_be_utf_16_and_other_bytes_are_never_taken_as_a_reply(tmp_path):
    ask_many(files_client(tmp_path), 2)
    requests, results = waiting_lines(tmp_path), tmp_path / "batch" / "results"
    (results / "a.jsonl").write_text(result_lines(requests[:1]), encoding="utf-16")
    (results / "b.jsonl").write_text(result_lines(requests[1:]).replace("PROMPT", "pět"), encoding="cp1250")
    models = files_client(tmp_path)
    assert ask_many(models, 2)[0] == ANSWERS[0]
    assert waiting_lines(tmp_path) == requests[1:]
    assert "line 1: it is not UTF-8" in models.warnings[0]


def test_a_result_is_kept_though_misplaced_or_late(tmp_path):
    models = files_client(tmp_path)
    ask_many(models, 6)
    requests = waiting_lines(tmp_path)
    (tmp_path / "batch" / "requests" / "001-policy.jsonl").write_text(result_lines(requests[:3]))
    models.end_build()
    assert not models.waiting()
    (tmp_path / "batch" / "results" / "late.jsonl").write_text(result_lines(requests[3:]))
    assert ask_many(models, 6) == ANSWERS


def test_requests_for_a_model_that_the_recipe_no_longer_names_are_withdrawn(tmp_path):
    for name in ("typo", "meant"):
        ask_many(files_client(tmp_path, model=name, budget={"calls": 2}), 2)
    assert [line["body"]["model"] for line in waiting_lines(tmp_path)] == ["meant", "meant"]


def test_a_deleted_file_of_requests_is_written_again(tmp_path):
    ask_many(files_client(tmp_path), 6)
    requests = waiting_lines(tmp_path)
    shutil.rmtree(tmp_path / "batch")
    ask_many(files_client(tmp_path), 6)
    assert waiting_lines(tmp_path) == requests


def test_a_damaged_file_of_requests_is_named_and_an_emptied_one_is_written_again(tmp_path):
    ask_many(files_client(tmp_path), 6)
    requests, path = waiting_lines(tmp_path), tmp_path / "batch" / "requests" / "001-policy.jsonl"
    path.write_bytes(path.read_bytes()[:-20])
    models = files_client(tmp_path)
    ask_many(models, 6)
    (warning,) = models.warnings
    assert str(path) in warning and "line 6" in warning and "Delete it" in warning
    path.write_bytes(b"")
    ask_many(models, 6)
    assert waiting_lines(tmp_path) == requests


@pytest.mark.parametrize(
    "content", [b"\x1f\x8b\x08\xff\x00\n\xfe", '{"a": 1}\n'.encode("utf-16"), b"[" * 10**5]
)
def test_a_file_of_results_that_is_no_jsonl_is_named_and_its_requests_wait(tmp_path, content):
    ask_many(files_client(tmp_path), 2)
    (tmp_path / "batch" / "results" / "a.jsonl").write_bytes(content)
    models = files_client(tmp_path)
    assert [reply.reason for reply in ask_many(models, 2)] == ["batch", "batch"]
    (warning,) = models.warnings
    assert "a.jsonl" in warning and "Mend those lines" in warning


@pytest.mark.parametrize("name", ["batch", "batch/requests", "batch/results"])
def test_a_file_in_place_of_a_batch_folder_is_named_and_nothing_is_lost(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).touch()
    with pytest.raises(RunError, match=f"Cannot use {tmp_path / name}.*move it away"):
        ask_many(files_client(tmp_path), 6)
    (tmp_path / name).unlink()
    ask_many(files_client(tmp_path), 6)
    assert len(answer_batch_files(tmp_path, echo)) == 6
    assert ask_many(files_client(tmp_path), 6) == ANSWERS


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE queued SET hold='{}'",
        "UPDATE queued SET body=x'ff'",
        "UPDATE queued SET quirks=NULL",
        "UPDATE notes SET value='{'",
        "DROP TABLE usage",
    ],
)
def test_damage_inside_the_cache_is_laid_to_the_cache_and_not_to_the_results(tmp_path, damage):
    ask_many(files_client(tmp_path), 2)
    answer_batch_files(tmp_path, echo)
    sqlite3.connect(tmp_path / "cache" / "replies.sqlite", isolation_level=None).execute(damage)
    with pytest.raises(RunError, match=r"replies\.sqlite.*restore it"):
        ask_many(files_client(tmp_path), 2)


@pytest.mark.parametrize(("answer", "rounds"), [("prose", 3), (Fault(500), 3), (error(400, "Too odd."), 1)])
def test_a_bad_result_is_asked_for_a_bounded_number_of_times_and_again_by_the_next_build(
    tmp_path, answer, rounds
):
    def grade():
        return outcomes(models, models.ask_json("judge", "Grade.", Grade))[0]

    models = files_client(tmp_path)
    for _ in range(rounds):
        assert isinstance(grade(), Pending)
        assert len(answer_batch_files(tmp_path, lambda body: answer)) == 1
    assert isinstance(grade(), ModelError)
    models.end_build()
    for path in (tmp_path / "batch" / "results").iterdir():
        path.touch()
    assert isinstance(grade(), Pending)
    answer_batch_files(tmp_path, lambda body: GRADE)
    assert grade() == Grade(**GRADE)


def test_what_a_batch_teaches_about_its_model_is_kept_for_later_builds(tmp_path):
    def rounds(prompt):
        for count in range(9):
            models = files_client(tmp_path)
            call = models.ask_json("judge", prompt, Grade, temperature=0, max_tokens=50)
            if outcomes(models, call) == [Grade(**GRADE)]:
                models.end_build()
                return count
            answer_batch_files(tmp_path, reasoning_model)
        return None

    assert (rounds("first"), rounds("second")) == (4, 1)


def test_queued_requests_hold_their_share_of_the_budget_across_runs(tmp_path):
    sent = 0
    for _ in range(3):
        replies = ask_many(files_client(tmp_path, budget={"calls": 4}), 6)
        sent += len(answer_batch_files(tmp_path, echo))
    assert sent == 4
    assert [reply.reason for reply in replies[4:]] == ["budget", "budget"]


def test_tokens_that_a_batch_did_not_use_go_to_the_next_round(tmp_path):
    models = files_client(tmp_path, budget={"tokens": 4000}, max_tokens=1000)
    assert {reply.reason for reply in ask_many(models, 6)} == {"batch"}
    for _ in range(2):
        assert len(answer_batch_files(tmp_path, echo)) == 3
        replies = ask_many(models, 6)
    assert replies == ANSWERS


def test_the_batch_api_splits_at_its_limits_and_a_restart_submits_nothing_again(tmp_path, monkeypatch):
    monkeypatch.setattr("rubricmill.models.batches.queue.MOST_REQUESTS", 4)
    monkeypatch.setattr("rubricmill.models.batches.queue.MOST_BYTES", 2000)
    with BatchServer(echo) as server:
        for _ in range(2):
            models = client(server, tmp_path, batch="openai")
            ask_many(models, 6)
        assert "batch_0 is in progress" in models.waiting()[0]
        outcomes(models, *(models.ask("judge", str(number) * 700) for number in range(3)))
        server.finish()
        assert ask_many(client(server, tmp_path, batch="openai"), 6) == ANSWERS
    assert (server.sizes(), server.requests, models.waiting()) == ([4, 2, 2, 1], [], [])


def test_only_what_failed_or_expired_is_submitted_again(tmp_path):
    with BatchServer(lambda body: Fault(500) if echo(body) == "PROMPT 0" else echo(body)) as server:
        models = client(server, tmp_path, batch="openai")
        ask_many(models, 6)
        server.finish(expire_after=4)
        assert ask_many(models, 6)[1:4] == ANSWERS[1:4]
        server.answer = echo
        server.finish()
        assert ask_many(models, 6) == ANSWERS
    assert server.sizes() == [6, 3]


def test_a_batch_whose_creation_was_not_confirmed_is_found_and_not_made_twice(tmp_path):
    with BatchServer(echo) as server:
        server.lose_next_response = True
        with pytest.raises(RunError, match="nothing is submitted twice"):
            ask_many(client(server, tmp_path, batch="openai"), 6)
        ask_many(client(server, tmp_path, batch="openai"), 6)
        server.finish()
        assert ask_many(client(server, tmp_path, batch="openai"), 6) == ANSWERS
    assert server.sizes() == [6]


def test_a_batch_too_large_for_the_account_is_halved_and_a_wrong_model_is_named(tmp_path):
    with BatchServer(echo) as server:
        models = client(server, tmp_path, batch="openai")
        ask_many(models, 6)
        server.finish(refuse="token_limit_exceeded")
        ask_many(models, 6)
        assert server.sizes() == [6, 3, 3]
        server.finish(refuse="model_not_found")
        with pytest.raises(InputError, match=r"models\.policy.*does not know the model"):
            ask_many(models, 6)
