"""The records that stages hand to each other. Each is also the schema of a table."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer, WithJsonSchema
from pydantic_core import from_json, to_json

from rubricmill.core.hashing import digest

Tier = Literal["essential", "important", "optional"]
AnswerKind = Literal["number", "expression", "equation", "set", "sequence", "grid", "choice", "code", "text"]

LINK_TAG = "link:"
"""Begins the tag of a criterion that names something which its fact joins to others."""

_PLACEHOLDERS = (
    *("", "proof", "notfound", "answers will vary", "answers may vary", "answers vary", "n/a", "tbd", "todo"),
    *("see solution", "see explanation", "see proof", "see above", "see below"),
)


class Record(BaseModel):
    """Fields are str, int, float, bool, literals, records, and lists or options of these."""

    model_config = ConfigDict(frozen=True, extra="ignore", use_attribute_docstrings=True)


class Message(Record):
    role: str
    content: str


class Check(Record):
    """An instruction that code decides. It is data: a name, and its arguments as a JSON object."""

    name: str
    arguments: str = "{}"


def _as_json(value: object) -> object:
    return value if isinstance(value, str) else to_json(value).decode()


class VerifierEntry(Record):
    """A verifier as data, which can be stored and read without running any of its code."""

    name: str
    arguments: Annotated[
        str,
        BeforeValidator(_as_json),
        PlainSerializer(lambda text: from_json(text), when_used="json"),
        WithJsonSchema({"type": "object"}),
    ]
    """A table holds this object as JSON text, since each kind has fields of its own."""
    sha256: str | None = None
    """Of the file of a user's own verifier."""


class Criterion(Record):
    """One matter on which a response is graded."""

    text: str
    kind: Literal["hard_rule", "principle", "pitfall"] = "principle"
    """A pitfall is worded as the bad thing, and is met when the bad thing happens."""
    tier: Tier = "important"
    weight: float = 1.0
    """Always positive; a pitfall subtracts it."""
    check: Check | None = None
    """Set where code decides the criterion, so that the judge is not asked."""
    tags: list[str] = []


class GivenCriterion(Record):
    """A criterion as a source had it. Whether meeting it is good is settled by the audit."""

    text: str
    points: float | None = None
    tags: list[str] = []
    check: Check | None = None
    """With one, code decides it in the judge's place."""


class GivenResponse(Record):
    """A response that came with a prompt."""

    text: str
    model: str | None = None
    rating: float | None = None
    """Higher is better. Ratings are compared only within one prompt."""
    rollout: bool = False
    """The user's own sample of the policy, which counts toward difficulty."""


class Preference(Record):
    """A label on two responses, named by `response_key`. In a tie the order means nothing."""

    better: str
    worse: str
    tie: bool = False


class KeptColumn(Record):
    """A source's value that passes through to the shards."""

    name: str
    """A column, or `extra_info.` and a key."""
    as_json: str


def response_key(text: str) -> str:
    return digest(text)[:12]


class Prompt(Record):
    """A conversation that ends on a turn of the user or a tool's result, with all that came with it."""

    id: str
    """A hash of the conversation, and of its tools, parents and setting, so the same in every build."""
    source: str
    file: str
    source_row: int
    """The record's position in its file, from 0."""
    messages: list[Message]
    """The conversation, as it was read. Calls are in Hermes's spelling, and results have the role `tool`."""
    answer: str | None = None
    """The short final answer: a number, an expression, a choice's letter, a few words."""
    other_answers: list[str] = []
    """Answers that are accepted as well."""
    answer_type: AnswerKind | None = None
    """How the answer is compared, where its source says so."""
    reference: str | None = None
    """A whole good response or worked solution."""
    choices: list[str] = []
    """The options of a multiple-choice question, from A on. The last message shows them too."""
    tools: list[str] = []
    """Each tool that the policy may call, as JSON in the form of OpenAI's API."""
    environment: bool = False
    """The trainer runs its tools, so the build cannot roll it out."""
    setting: str | None = None
    """A hash of what else makes it this task: a database, passages to cite, an environment's arguments."""
    dialogue: str | None = None
    """Shared by the prompts that were cut from one dialogue."""
    kept_columns: list[KeptColumn] = []
    verifiers: list[VerifierEntry] = []
    """What code decides of a response. Routing adds the verifier of `answer`."""
    responses: list[GivenResponse] = []
    preferences: list[Preference] = []
    rubric: list[GivenCriterion] = []
    """Criteria that came with the prompt."""
    passages: list[str] = []
    """Source text that a good response draws on."""
    domain: str | None = None
    parents: list[str] = []
    """The ids of the prompts that this one was written from."""
    flags: list[str] = []
    """Doubts about the prompt, its answer or its reward. Each stage adds its own."""

    @property
    def real_answer(self) -> str | None:
        """`answer`, unless it is a source's way of saying that there is none."""
        return None if (self.answer or "").strip(" .\n").lower() in _PLACEHOLDERS else self.answer


class UniquePrompt(Prompt):
    family: str
    """Shared by near twins, which never stand on both sides of the split."""


class RoutedPrompt(UniquePrompt):
    kind: Literal["verifiable", "open_ended"]
    """Verifiable where it has verifiers, unless they all leave the task to a rubric."""
    rendered: list[Message]
    """What the policy answers and the shard holds: `messages` and what the recipe adds."""
    tool_messages: str | None = None
    """The same as JSON, without the tools and with structured calls, for a trainer that renders those."""


class TestedPrompt(RoutedPrompt):
    __test__ = False

    judged: bool = False
    """It has only checks, so a judge says whether a response has done the task."""
    tested: list[str] = []
    """The names of the probes on which its verifiers gave the right result."""
    failed: list[str] = []
    """The probes on which that judge was wrong; it ships so only under `on_fail: mark`."""
    junk_score: float | None = None
    """The most that junk earns. Null where that depends on a rubric, or on a judge that was not tried."""


class Response(Record):
    """A response to the prompt `id`."""

    id: str
    key: str
    origin: Literal["given", "reference", "teacher", "policy"]
    text: str
    model: str | None = None
    sample: int | None = None
    cut_off: bool = False
    reasoning_apart: bool = False
    """The server returned reasoning in its own field, so the think tags in `text` are not the model's."""


class RubricCriterion(Criterion):
    """A criterion of the prompt `id` that ships, in the order of its rubric."""

    id: str
    origin: str = "contrast"
    evidence: str = "{}"
    """What its tests showed, as a JSON object."""


class RubricResult(Record):
    """How the rubric of the prompt `id` fared as a whole."""

    id: str
    evidence_level: str
    failed: list[str] = []
    """The tests that it failed; it ships so only under `on_fail: mark`."""
    seen_by_writer: list[str] = []
    """Keys of the responses that the writer saw."""
    held_out_pairs: int = 0
    held_out_agreed: float = 0.0
    """A tie counts half."""
    junk_score: float | None = None
    """The highest score that junk got."""
    ranks_rollouts: bool = False
    """It ordered unseen rollouts as the critic did, so their spread is no noise of the judge."""
