import json

import pytest

from rubricmill.core.records import Check
from rubricmill.verifiers import checks
from rubricmill.verifiers.checks.constraint import CONSTRAINTS

PERSON = {"type": "object", "properties": {"age": {"type": "integer"}}, "required": ["age"]}
ENGLISH = "the weather is lovely today and we should go for a walk"
GERMAN = "das wetter ist heute schön und wir sollten spazieren gehen"

# The name, its arguments, a response that obeys, and one that just fails to.
CASES = [
    ("keywords:existence", {"keywords": ["cat", "C++"]}, "A Cat writes c++.", "A cat writes C."),
    ("keywords:forbidden_words", {"forbidden_words": ["rock", "坏"]}, "A rocket.", "A Rock."),
    ("keywords:frequency", {"keyword": "a.b", "relation": "at least", "frequency": 2}, "a.b A.B", "a.b axb"),
    (
        "keywords:letter_frequency",
        {"letter": "#", "let_relation": "less than", "let_frequency": 2},
        "#a",
        "#a #b",
    ),
    ("language:response_language", {"language": "de"}, GERMAN, ENGLISH),
    (
        "length_constraints:number_sentences",
        {"relation": "exactly", "num_sentences": 2},
        "Dr. Li paid 3.5. Why?",
        "A b. C d. E f",
    ),
    ("length_constraints:number_paragraphs", {"num_paragraphs": 2}, "a\n***\nb", "a\n***\n***\nb"),
    ("length_constraints:number_words", {"relation": "less than", "num_words": 3}, "नमस्ते दुनिया", "你好吗"),
    (
        "length_constraints:nth_paragraph_first_word",
        {"num_paragraphs": 2, "nth_paragraph": 2, "first_word": "so"},
        'a\n\n"So, b',
        "a\n\nSoon b",
    ),
    ("detectable_content:number_placeholders", {"num_placeholders": 2}, "[a] [b]", "[a] [b"),
    ("detectable_content:postscript", {"postscript_marker": "P.S."}, "Hi\np. s. bye", "Stop. S. said"),
    ("detectable_format:number_bullet_lists", {"num_bullets": 2}, "**T**\n* a\n- b", "* a\n* b\n* c"),
    ("detectable_format:constrained_response", {}, "My answer is no.", "My answer is perhaps."),
    ("detectable_format:number_highlighted_sections", {"num_highlights": 2}, "*a* and **b**", "*a* and * *"),
    (
        "detectable_format:multiple_sections",
        {"section_spliter": "Day", "num_sections": 2},
        "Day 1 a Day 2 b",
        "Day 1 a Day b",
    ),
    ("detectable_format:json_format", {}, '```json\n{"a": 1}\n```', '{"a": NaN}'),
    ("detectable_format:title", {}, "<<Rain>>\ntext", "<< >>\ntext"),
    ("combination:two_responses", {}, "a\n******\nb", "a\n******\na"),
    ("combination:repeat_prompt", {"prompt_to_repeat": "Say hi."}, "say hi. Hi!", "Sure. Say hi."),
    ("startend:end_checker", {"end_phrase": "The end."}, '"So. the end."', "The end. Bye"),
    ("startend:quotation", {}, ' "a" ', '"'),
    (
        "change_case:capital_word_frequency",
        {"capital_relation": "at least", "capital_frequency": 2},
        "SO BIG now",
        "WELL-KNOWN Now",
    ),
    ("change_case:english_capital", {}, ENGLISH.upper(), GERMAN.upper()),
    ("change_case:english_lowercase", {}, ENGLISH, ENGLISH.capitalize()),
    ("punctuation:no_comma", {}, "a b", "a, b"),
    ("startend:start_checker", {"start_phrase": "Dear"}, "dear Al", "Oh dear"),
    ("count:characters", {"relation": "at most", "count": 3}, "a b\n", "a bc"),
    ("count:lines", {"relation": "exactly", "count": 2}, "a\n\nb", "a\nb\nc"),
    ("count:items", {"relation": "more than", "count": 2}, "1. a\n2) b\n- c", "1. a\n2. b\n---\n3.5 c"),
    ("count:paragraphs", {"relation": "exactly", "count": 2}, "a\nb\n \nc", "a\nb"),
    ("regex:matches", {"pattern": r"^\d{3}$"}, "123\n", "1234"),
    ("regex:avoids", {"pattern": r"(?i)\bsorry\b"}, "No.", "Sorry."),
    ("json:schema", {"schema": PERSON}, '{"age": 3}', '{"age": "3"}'),
]


@pytest.mark.parametrize(("name", "arguments", "obeys", "fails"), CASES, ids=[case[0] for case in CASES])
def test_each_kind(name, arguments, obeys, fails):
    assert checks.follows(name, obeys, **arguments)
    assert not checks.follows(name, fails, **arguments)
    assert not checks.follows(name, " \n", **arguments)
    check = Check(name=name, arguments=json.dumps(arguments))
    assert checks.holds(check, obeys)
    assert name in checks.catalogue()


def test_every_kind_has_a_case():
    assert sorted(CONSTRAINTS) == sorted(case[0] for case in CASES)


def test_ifeval_as_a_table_has_a_prefix_and_null_arguments():
    assert checks.follows(
        "en:length_constraints:number_words", "a b", relation="at least", num_words=2.0, letter=None
    )


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("punctuation:no_commas", "{}", "Did you mean `punctuation:no_comma`"),
        ("count:lines", '{"relation": "under", "count": 2}', "`relation`"),
        ("count:lines", '{"relation": "exactly"}', "`count`"),
        ("count:lines", "[1]", "not a JSON object"),
        ("language:response_language", '{"language": "Klingon"}', "must be one of"),
        ("regex:matches", '{"pattern": "("}', "no regular expression"),
        ("regex:matches", '{"pattern": "((a{999}){999}){999}"}', "too large"),
        ("json:schema", '{"schema": {"type": "banana"}}', "no JSON Schema"),
        ("json:schema", '{"schema": {"$ref": "other.json"}}', "nothing is fetched"),
    ],
)
def test_a_bad_check_says_what_is_wrong(name, arguments, message):
    with pytest.raises(ValueError, match=message):
        checks.validate(Check(name=name, arguments=arguments))


def test_a_pattern_that_runs_out_of_time_fails_the_response():
    assert not checks.follows("regex:avoids", "a" * 60 + "!", pattern=r"^(a|aa)+\1$")
    assert not checks.follows("json:schema", json.dumps("a" * 60 + "!"), schema={"pattern": "^(a+)+$"})
    assert checks.follows("regex:avoids", "b", pattern=r"^(a|aa)+\1$")


@pytest.mark.parametrize("unit", ["[", "<<", "* ", "\n", ". ", "A-", "\ud800"])
def test_a_huge_response_gets_a_verdict(unit):
    for name, arguments, _, _ in CASES:
        assert checks.follows(name, unit * 50_000 + "x", **arguments) in (True, False)


def test_a_row_from_pandas_can_be_passed_by_keyword():
    row = {"relation": "at least", "num_words": 3.0, "num_bullets": float("nan"), "keyword": None}
    name = "length_constraints:number_words"
    assert checks.follows(instruction_id=name, response="one two three", **row)
    assert not checks.follows(instruction_id=name, response="one two", **row)
