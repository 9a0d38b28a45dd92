"""The ways in which servers that call themselves OpenAI-compatible differ."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field, ValidationError

from rubricmill.core.errors import InputError, ModelError
from rubricmill.models import Reply
from rubricmill.models.calls import Completion
from rubricmill.models.parsing import parse
from rubricmill.recipe.models import EMBEDDED_MODEL, ModelRoles
from testbed.model_server import ModelServer, completion, error
from tests.models.clients import GRADE, Grade, ask_many, client, echo, in_turn, outcomes, result

GOOD = json.dumps(GRADE)
DRAFT = json.dumps({"why": "A draft.", "rating": 1})


def reasoning_model(body):
    if "max_tokens" in body:
        return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    if body.get("temperature", 1) != 1:
        return error(400, "Only the default (1) is allowed.", param="temperature", code="unsupported_value")
    return completion("", "length") if body["max_completion_tokens"] < 2000 else GRADE


def test_a_reasoning_model_s_refusals_are_learned_once_and_change_no_key(tmp_path):
    def grade_all(models):
        calls = (models.ask_json("judge", str(n), Grade, max_tokens=100, temperature=0) for n in range(10))
        return outcomes(models, *calls)

    with ModelServer(reasoning_model) as server:
        assert grade_all(client(server, tmp_path, concurrency=1)) == [Grade(**GRADE)] * 10
        assert grade_all(client(server, tmp_path)) == [Grade(**GRADE)] * 10
    assert len(server.requests) == 10 + 3
    assert not any("n" in body for body in server.requests)


def test_a_limit_in_the_recipe_is_never_raised_and_a_refused_setting_is_reported(tmp_path):
    with ModelServer(reasoning_model) as server:
        models = client(server, tmp_path, max_tokens=100, temperature=0.3)
        with pytest.raises(ModelError, match=r"Raise models\.judge\.max_tokens"):
            result(models, models.ask_json("judge", "Grade.", Grade))
    assert {body.get("max_completion_tokens", 100) for body in server.requests} == {100}
    assert "refuses `temperature`" in models.warnings[0]


@pytest.mark.parametrize(
    ("refused", "refusal", "left"),
    [
        ("maxLength", error(400, "Invalid schema: 'maxLength' is not permitted."), "json_schema"),
        (
            "json_schema",
            error(500, "response_format: input should be 'text' or 'json_object'"),
            "json_object",
        ),
        ("response_format", error(400, "This model does not support response_format."), None),
        ("response_format", error(422, "Unprocessable."), None),
    ],
)
def test_less_of_the_schema_is_sent_until_the_server_takes_it(tmp_path, refused, refusal, left):
    def answer(body):
        sent = json.dumps({key: body[key] for key in body if key != "messages"})
        return refusal if refused in sent else GRADE

    with ModelServer(answer) as server:
        models = client(server, tmp_path)
        result(models, models.ask_json("judge", "First.", Grade))
        server.requests.clear()
        assert result(models, models.ask_json("judge", "Second.", Grade)).rating == 7
    (body,) = server.requests
    assert body.get("response_format", {}).get("type") == left
    assert ("rating" in body["messages"][0]["content"]) == (left != "json_schema")


def test_a_schema_is_sent_in_strict_form_and_without_bounds_too_long_for_a_grammar(tmp_path):
    class Review(BaseModel):
        title: str = Field(default="none", max_length=2000)
        grades: list[Grade]

    with ModelServer(lambda body: {"grades": [GRADE]}) as server:
        models = client(server, tmp_path)
        result(models, models.ask_json("judge", "Review.", Review))
    schema = server.requests[0]["response_format"]["json_schema"]["schema"]
    assert schema["required"] == ["title", "grades"]
    assert schema["properties"]["title"] == {"type": "string"}
    assert schema["$defs"]["Grade"]["additionalProperties"] is False
    assert schema["$defs"]["Grade"]["properties"]["why"]["maxLength"] == 80


def test_a_reply_that_fails_its_check_is_asked_for_again_with_the_error(tmp_path):
    def check(grade):
        if grade.rating == 1:
            raise ValueError("one is too harsh")

    with ModelServer(
        in_turn({"why": "", "rating": 11}, DRAFT, completion('{"why": "Lo', "length"), GRADE)
    ) as server:
        models = client(server, tmp_path)
        assert (
            result(models, models.ask_json("judge", "Grade.", Grade, check=check, max_tokens=50)).rating == 7
        )
    _, second, third, fourth = server.requests
    assert "rating: Input should be less than or equal to 10" in second["messages"][-1]["content"]
    assert third["messages"][1]["content"] == DRAFT and "one is too harsh" in third["messages"][2]["content"]
    assert fourth["max_tokens"] > third["max_tokens"]


@pytest.mark.parametrize(
    "reply",
    [
        Completion(f"```json\n{GOOD}\n```"),
        Completion(f"Here it is: {GOOD} I hope that {{this}} helps."),
        Completion(f"<think>Perhaps {DRAFT}</think>\n{GOOD}"),
        Completion(f'Perhaps {{"why": \n</think>\n{GOOD}'),
        Completion(f"At first {DRAFT}, but on reflection {GOOD}"),
        Completion(f'{{"why": oops}} Sorry: {GOOD}'),
        Completion(GOOD, reasoning=DRAFT),
        Completion("", reasoning=f"Not {DRAFT} but {GOOD}"),
        Completion(GOOD + "\n" * 50, cut_off=True),
    ],
)
def test_the_answer_is_found(reply):
    assert parse(reply, Grade) == Grade(**GRADE)


@pytest.mark.parametrize(
    "reply",
    [
        Completion(f"<think>Perhaps {DRAFT}"),
        Completion(f"Perhaps {DRAFT}, or else", cut_off=True),
        Completion("", reasoning=f"Perhaps {DRAFT}", cut_off=True),
        Completion(f'{{"first": {DRAFT}, "second": {{"why": "'),
        Completion(f'The response says {DRAFT}. Mine: {{"why": "No rating."}}'),
        Completion(f"[{DRAFT}, {GOOD}]"),
        Completion('{"why": "x", "rating": NaN}'),
        Completion(GOOD, refused=True),
    ],
)
def test_a_draft_a_quotation_or_a_fragment_is_not_the_answer(reply):
    with pytest.raises(ValueError):
        parse(reply, Grade)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (r"\frac{1}{2} \times \boxed{3} \neq \right)", r"\frac{1}{2} \times \boxed{3} \neq \right)"),
        (r"\(\sqrt{2}\) \underline{x} \text{m}", r"\(\sqrt{2}\) \underline{x} \text{m}"),
        (r"a \\\\ b \\frac", r"a \\ b \frac"),
        (r"one\ntwo\nnext\tthree \u00e9 \"q\"", 'one\ntwo\nnext\tthree é "q"'),
        ("a bare\nline break </think> kept", "a bare\nline break </think> kept"),
    ],
)
def test_latex_survives_and_real_escapes_stay_escapes(written, meant):
    assert parse(Completion(f'{{"why": "{written}", "rating": 1}}'), Grade).why == meant


@given(st.text(st.sampled_from('\\"{}` bfnrtuaceq<>/é😀'), max_size=80), st.booleans())
def test_valid_json_is_never_damaged(text, ascii_only):
    written = json.dumps({"why": text, "rating": 1}, ensure_ascii=ascii_only)
    assert parse(Completion(written), Grade).why == text


@pytest.mark.parametrize(
    ("reply", "policy", "teacher"),
    [
        (completion("4", reasoning_content="2+2"), Reply("<think>\n2+2\n</think>\n\n4"), Reply("4")),
        (completion("<think>2+2</think> 4"), Reply("<think>2+2</think> 4"), Reply("4")),
        (completion("[THINK]2+2[/THINK]4"), Reply("[THINK]2+2[/THINK]4"), Reply("4")),
        (completion("2+2</seed:think>4"), Reply("2+2</seed:think>4"), Reply("4")),
        (completion("analysis2+2assistantfinal4"), Reply("analysis2+2assistantfinal4"), Reply("4")),
        (completion("<think>[/THINK]?</think>4"), Reply("<think>[/THINK]?</think>4"), Reply("4")),
        (completion(None, reasoning="4"), Reply("4"), Reply("4")),
        (completion(None, "length", reasoning="2+"), Reply("<think>\n2+", cut_off=True), None),
        (completion("It is", "length"), Reply("It is", cut_off=True), Reply("It is", cut_off=True)),
        (completion(None, refusal="I cannot."), Reply("I cannot."), None),
        (completion([{"type": "text", "text": "4"}]), Reply("4"), Reply("4")),
        (completion("half \ud83d"), Reply("half \ufffd"), Reply("half \ufffd")),
    ],
)
def test_the_policy_is_seen_as_a_trainer_sees_it_and_others_by_their_answer(tmp_path, reply, policy, teacher):
    with ModelServer(lambda body: reply) as server:
        models = client(server, tmp_path)
        rollout, taught = outcomes(models, models.ask("policy", "2+2? \ud83d"), models.ask("teacher", "2+2?"))
    assert rollout == policy
    assert taught == teacher if teacher else isinstance(taught, ModelError)


def test_sampling_is_explicit_for_the_policy_and_the_recipe_beats_the_task(tmp_path):
    with ModelServer(echo) as server:
        judge = {"temperature": 0.2, "extra_body": {"seed": 10, "top_k": 5}}
        models = client(server, tmp_path, roles={"judge": judge})
        ask_many(models, 1)
        result(models, models.ask("judge", "x", sample=3, temperature=0, max_tokens=7))
    policy, judge = (
        {key: body[key] for key in body.keys() - {"model", "messages"}} for body in server.requests
    )
    neutral = {"temperature": 1, "top_p": 1, "top_k": -1, "min_p": 0, "repetition_penalty": 1}
    assert policy == models.sampling("policy") == neutral | {"max_tokens": 4096}
    assert judge == {"temperature": 0.2, "max_tokens": 7, "seed": 13, "top_k": 5}


def test_the_default_limit_shrinks_to_fit_a_short_context(tmp_path):
    refusal = error(
        400, "'max_tokens' or 'max_completion_tokens' is too large. Maximum context length is 2048."
    )
    with ModelServer(lambda body: refusal if body["max_tokens"] > 2000 else "fits") as server:
        assert ask_many(client(server, tmp_path), 1) == [Reply("fits")]


def test_a_prompt_that_the_server_silently_cut_is_a_failure(tmp_path):
    cut = completion("Looks fine.") | {"usage": {"prompt_tokens": 4096, "completion_tokens": 3}}
    with ModelServer(lambda body: cut) as server:
        models = client(server, tmp_path)
        long, short = outcomes(
            models, models.ask("judge", "words " * 9000), models.ask("judge", "words " * 3000)
        )
    assert "read only 4096 tokens" in str(long)
    assert short == Reply("Looks fine.")


def test_a_refused_field_of_extra_body_stops_the_build(tmp_path):
    with ModelServer(lambda body: error(400, "Unrecognized request argument supplied: top_k")) as server:
        (failure,) = ask_many(client(server, tmp_path, extra_body={"top_k": 5}), 1)
    assert isinstance(failure, InputError) and "`top_k` of `extra_body`" in str(failure)


def test_azure_gets_its_header_and_its_version(tmp_path, monkeypatch):
    monkeypatch.setenv("AZURE_KEY", "0123456789abcdef")
    with ModelServer(echo) as server:
        address = f"{server.url}/?api-version=2025-01-01"
        assert ask_many(client(None, tmp_path, base_url=address, api_key_env="AZURE_KEY"), 1) == [
            Reply("PROMPT 0")
        ]
    assert server.last_headers["api-key"] == "0123456789abcdef"


def test_a_role_inherits_the_default_but_another_model_only_its_server():
    default = {"base_url": "http://127.0.0.1:1/v1", "model": "m", "prices": {"input": 1, "output": 1}}
    roles = ModelRoles.model_validate(
        {"default": default, "judge": {"temperature": 0}, "policy": {"model": "p"}}
    )
    assert (roles.of("judge").name, roles.of("judge").prices.input) == ("m", 1)
    assert (roles.of("policy").base_url, roles.of("policy").prices) == (default["base_url"], None)
    assert ModelRoles.model_validate(roles.model_dump()) == roles
    assert ModelRoles().of("writer").local == EMBEDDED_MODEL


@pytest.mark.parametrize(
    ("settings", "mend"),
    [
        ({"model": "m"}, "base_url"),
        ({"local": "a/b", "batch": "files"}, "remove"),
        ({"model": "m", "base_url": "localhost:8000"}, "must look like"),
        ({"model": "m", "base_url": "http://me:secret@127.0.0.1/v1"}, "no secret"),
        ({"local": "a/b", "api_key_env": "sk-abc"}, "not the key"),
        ({"local": "a/b", "extra_body": {"max_completion_tokens": 9}}, "write `max_tokens`"),
    ],
)
def test_a_wrong_model_section_says_how_to_mend_it(settings, mend):
    with pytest.raises(ValidationError, match=mend):
        ModelRoles.model_validate({"default": settings})
