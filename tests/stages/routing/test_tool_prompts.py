"""The prompt that a row with tools ships."""

import json
from unittest.mock import Mock

import pytest

from rubricmill.core.chat_template import ChatTemplate, calling
from rubricmill.core.templates import Templates
from testbed.builds import build_of, served_by
from testbed.chat_templates import tokenizer
from testbed.exports import quick_build, rows_of
from testbed.model_server import ModelServer, completion
from testbed.tool_rows import (
    ASKED,
    CALL,
    CALL_ROWS,
    CALLING,
    DIALOGUES,
    FUNCTION,
    RESULT,
    TOOL,
    USER,
    WRITTEN,
)

RULE = {"role": "system", "content": Templates().render("no_tool_fits")}
HISTORY = [
    calling([CALL]),
    {"role": "tool", "name": CALL.name, "tool_call_id": "call00000", "content": RESULT},
]


def routed(folder, row, template=None):
    models = {"policy": {"base_url": "http://127.0.0.1:1/v1", "model": "m"}}
    if template:
        tokenizer(template).save_pretrained(folder / "tokenizer")
        models["policy"]["tokenizer"] = "tokenizer"
    build = build_of(folder, [row], models=models, routing={"review": "never"}).run(until="routed_prompts")
    return build.context.table("routed_prompts").scan().collect().row(0, named=True)


def as_trained(template, messages, tools=None):
    return tokenizer(template).apply_chat_template(
        messages, tools=tools, tokenize=False, add_generation_prompt=True
    )


def test_with_no_tokenizer_it_is_in_hermes_s_format(tmp_path):
    row = routed(tmp_path, DIALOGUES["sharegpt"])
    system, *rest = row["rendered"]
    assert (
        f"<tools>\n{json.dumps(TOOL)}\n</tools>" in system["content"] and "<tool_call>" in system["content"]
    )
    result = {"role": "user", "content": f"<tool_response>\n{RESULT}\n</tool_response>"}
    assert rest == [USER, {"role": "assistant", "content": WRITTEN}, result]
    assert (row["kind"], json.loads(row["tool_messages"])) == ("open_ended", [RULE, USER, *HISTORY])


@pytest.mark.parametrize(
    "template",
    [
        "qwen2_5",
        "qwen3",
        "qwen3_coder",
        "qwen3_5_think",
        "nemotron_3_nano",
        "glm4moe",
        "glm5",
        "gemma4_v10",
        "deepseekv4_1_flash",
        "lfm2_2_5_v4",
    ],
)
def test_a_trainer_that_renders_no_tools_gets_the_text_of_one_that_does(tmp_path, template):
    row = routed(tmp_path, CALL_ROWS["openai"], template)
    assert as_trained(template, row["rendered"]) == as_trained(template, [RULE, USER], [TOOL])


@pytest.mark.parametrize("template", ["qwen2_5", "qwen3", "qwen3_coder"])
def test_so_it_does_after_calls_where_results_are_turns_of_the_user(tmp_path, template):
    row = routed(tmp_path, DIALOGUES["openai"], template)
    assert as_trained(template, row["rendered"]) == as_trained(template, [RULE, USER, *HISTORY], [TOOL])


@pytest.mark.parametrize(
    ("template", "call"),
    [
        ("llama3_1", '"parameters": {"place"'),
        ("mistral_large_4", "[TOOL_CALLS]tide_times"),
        ("gptoss", "to=functions.tide_times"),
        ("glm5", "<arg_key>place"),
    ],
)
def test_other_templates_lend_their_own_words(tmp_path, template, call):
    row = routed(tmp_path, DIALOGUES["openai"], template)
    text = as_trained(template, row["rendered"])
    assert [text.count(each) for each in (FUNCTION["description"], ASKED, call, RESULT)] == [1] * 4
    assert row["flags"] == [] and "These are the tools that you can call" not in text


@pytest.mark.parametrize("template", ["smollm2", "gemma3"])
def test_a_template_that_drops_tools_gets_hermes_s_format_and_a_flag(tmp_path, template):
    row = routed(tmp_path, DIALOGUES["openai"], template)
    text = as_trained(template, row["rendered"])
    assert all(each in text for each in (json.dumps(TOOL), WRITTEN, RESULT))
    assert (row["flags"], row["tool_messages"]) == (["hermes_format"], None)


def test_a_template_that_changes_under_its_name_is_seen(tmp_path):
    texts = [
        routed(tmp_path, CALL_ROWS["openai"], each)["rendered"][0]["content"]
        for each in ("qwen3", "qwen3_coder")
    ]
    assert ["<function=" in text for text in texts] == [False, True]


def test_rollouts_see_the_shipped_prompt_and_a_server_s_parsed_calls_count(tmp_path):
    with ModelServer(lambda body: completion(None, "tool_calls", tool_calls=CALLING["tool_calls"])) as server:
        build = quick_build(tmp_path, server, [CALL_ROWS["xlam"]], models=served_by(server)).run()
    (row,) = rows_of(build.context.workspace.dataset)
    sampled = [body for body in server.requests if ASKED in json.dumps(body)]
    assert sampled and all(body["messages"] == row["prompt"] and "tools" not in body for body in sampled)
    assert row["difficulty"]["pass_rate"] == 1


@pytest.mark.parametrize(("name", "skeletons"), [("qwen3", 2), ("gptoss", 6)])
def test_the_skeleton_is_rendered_once_unless_it_holds_the_date(name, skeletons):
    counted = Mock(wraps=tokenizer(name), chat_template=tokenizer(name).chat_template)
    template = ChatTemplate(counted)
    assert len({(template.around_system([TOOL]), template.calls([CALL])) for _ in range(3)}) == 1
    assert counted.apply_chat_template.call_count == skeletons + 2 * 3
