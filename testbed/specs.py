"""Reward specs and judges for tests."""

import re

from rubricmill.core.records import Check, Criterion, Message, RoutedPrompt
from rubricmill.core.templates import Templates
from rubricmill.models import Models
from rubricmill.recipe.models import ModelRoles
from rubricmill.recipe.reward import Reward
from rubricmill.reward.spec import make_spec
from rubricmill.verifiers.answers.verifier import Answer
from rubricmill.verifiers.checks.verifier import Checked
from rubricmill.verifiers.kinds import entry_of

RUBRIC = [
    Criterion(text="Mentions rain", weight=3),
    Criterion(text="Mentions wind"),
    Criterion(text="Mentions hail", kind="pitfall"),
]
NO_COMMA = Check(name="punctuation:no_comma")
COMMA_FREE = Checked(name=NO_COMMA.name)
FOUR = Answer(value="4", kind="number")


def judge_at(url="http://127.0.0.1:1/v1", **settings):
    return Models(ModelRoles(judge={"base_url": url, "model": "tested-judge", **settings}))


def spec_for(criteria=(), reward=None, models=None, verifiers=()):
    messages = [Message(role="user", content="How is the weather?")]
    place = {"id": "p1", "source": "s", "file": "f", "source_row": 0, "family": "p1", "kind": "open_ended"}
    prompt = RoutedPrompt(
        messages=messages, rendered=messages, verifiers=list(map(entry_of, verifiers)), **place
    )
    return make_spec(
        prompt, criteria, Reward(**(reward or {})), models or judge_at(), Templates(), dataset="d"
    )


def fenced(body, label):
    found = re.search(rf"<({label}-\w{{6}})>\n(.*)\n</\1>", body["messages"][0]["content"], re.DOTALL)
    return found[2] if found else ""


def word_judge(body):
    """A criterion is true if its last word is in the response, and the rating is ten a word."""
    response = fenced(body, "response")
    lines = fenced(body, "criteria").splitlines()
    reply = {line.partition(":")[0]: "yes" if line.split()[-1] in response else "no" for line in lines}
    if '"reason"' in body["messages"][0]["content"]:
        reply = {key: {"reason": "seen", "verdict": verdict} for key, verdict in reply.items()}
    if '"rating"' in body["messages"][0]["content"]:
        reply["rating"] = min(100, 10 * len(response.split()))
    return reply
