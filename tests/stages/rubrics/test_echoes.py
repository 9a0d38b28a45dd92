import re
from pathlib import Path

import polars as pl
import pytest

from rubricmill.core.templates import Templates
from rubricmill.stages.rubrics.echoes import EXAMPLES, SUGGESTIONS, echoes_instructions
from rubricmill.stages.rubrics.writer import PLAIN_TASK
from rubricmill.stages.shared.judging.clear_cases import CLEAR_CASES
from testbed.simulated_model import FACETS, SimulatedModel, criterion

ROOT = Path(__file__).resolve().parents[3]
ASKED = "How do I get better at chess?"
ECHOES = [
    'A good response is one that starts with "A good response".',
    "A good response starts with the phrase 'A good response'",
    "A good response is a good response.",
    "A good response is a clear and concise response that explains, gives, or names something.",
    "A good response says what it explains, gives or names.",
    "A good response to this request is one short sentence that starts",
    "Is one sentence about one matter, which no other criterion covers.",
    "Stands alone, and never mentions the examples or a comparison.",
    "One sentence that says the task itself is done, naming what must be delivered.",
    "Is worded as the fault, so that meeting it is bad.",
    "Meets all the criteria.",
    "Follows this rubric closely.",
    *EXAMPLES,
]


@pytest.mark.parametrize("text", ECHOES)
def test_our_own_words_are_refused(text):
    assert echoes_instructions(text, ASKED)


@pytest.mark.parametrize(
    ("text", "asked"),
    [
        ("A good response names an opening to study.", ASKED),
        ("Contains filler, repetition or matter that was not asked for.", ASKED),
        ("Contains garbled or unfinished text.", ASKED),
        ("Is usable as it stands.", ASKED),
        ("Is one short sentence.", ASKED),
        (
            "Gives advice, and not a restatement of the request, a promise or an answer to something else.",
            ASKED,
        ),
        ("States a rating that is not in the text.", ASKED),
        ("Lists the diagnostic criteria for sepsis.", "When is an infection sepsis?"),
        ("Recommends sharing the rubric with the class.", "How do I mark essays fairly?"),
        ("Models a good response to the question about weaknesses.", "Help me with my interview."),
        ("Finds the overlap in this rubric.", "What is wrong with this rubric? 1. Clear. 2. Lucid."),
        ("Makes the weights in this rubric sum to 100.", "Create a grading rubric for essays."),
        ("States Eisenstein's criterion, and applies this criterion with p = 3.", "Is x^4 + 3 irreducible?"),
        ("Gives the summary in under 50 words.", "Sum this up in under 50 words: ..."),
        ("Explains the cause in words that a child could follow.", "Tell my five-year-old why it rains."),
        ("States a price that is not in the text.", "Write an advert from this: a lamp, oak, $40."),
    ],
)
def test_a_criterion_that_only_resembles_them_stands(text, asked):
    assert not echoes_instructions(text, asked)


def test_no_criterion_of_the_fixtures_or_examples_is_refused():
    texts = [PLAIN_TASK, *FACETS, *(each[0] for case in CLEAR_CASES for each in case.criteria)]
    for part in (ROOT / "tests" / "released").rglob("draft_rubrics/*.parquet"):
        texts += pl.read_parquet(part)["text"].to_list()
    for rows in (ROOT / "pipelines" / "examples").rglob("*.jsonl"):
        texts += re.findall(r'"criterion": "(.*?)"', rows.read_text("utf-8"))
    assert len(texts) > 50
    assert [text for text in texts if echoes_instructions(text, "")] == []


def test_the_listed_phrases_are_those_of_the_templates():
    sources = " ".join(map(Templates().source, ("write_rubric", "revise_rubric", "draft_pitfalls")))
    assert [phrase for phrase in (*EXAMPLES, *SUGGESTIONS) if phrase not in sources] == []


def test_an_echo_is_dropped_before_the_judge_sees_it(mill):
    mill.build([{"prompt": ASKED}], SimulatedModel(criteria=[*map(criterion, [ECHOES[0], *FACETS])]))
    assert [row["text"] for row in mill.rows("dropped_criteria", reason="echoes_instructions")] == ECHOES[:1]
    assert mill.rows("rubrics")
    assert not any(ECHOES[0] in request for request in mill.asked("Grading"))
