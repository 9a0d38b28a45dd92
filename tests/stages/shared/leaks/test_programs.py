"""Programming tasks under other names, with other examples, or known only by their tests."""

import pytest

from rubricmill.stages.shared.leaks import LeakFinder
from rubricmill.stages.shared.leaks.programs import program_of
from testbed import leak_cases
from testbed import leak_examples as ex
from testbed.builds import build_of, write_rows

SOLUTION = """\
    best = run = 0
    previous = None
    for height in heights:
        run = run + 1 if height == previous else 1
        best = max(best, run)
        previous = height
    return best
"""
CALLS = [([4, 4, 7, 7, 7, 1], 3), ([9, 8, 8, 8, 8, 2], 4), ([5, 6, 5, 6, 5, 6], 1), ([3, 3, 1, 3, 3, 0], 2)]
RENAMED = '''def flat_stretch(levels):
    """Gives the length of the longest run of neighbouring levels that are equal.
    flat_stretch([7, 7, 1]) == 2
    """
    top = count = 0
    last = None
    for level in levels:
        count = count + 1 if level == last else 1
        top = max(top, count)
        last = level
    return top
'''
IN_JAVASCRIPT = """/* Gives the length of the longest run of neighbouring levels that are equal.
 * flatStretch([7, 7, 1]) returns 2
 */
function flatStretch(levels) {
"""
OTHER = '''def highest(heights):
    """Return the greatest of the heights.
    >>> highest([2, 9])
    9
    """
'''
VAGUE = "Write a function `solve` for the surveyor's puzzle from the lecture."


def asserts(name, calls=CALLS):
    return [f"assert {name}({given}) == {result}" for given, result in calls]


def leaks(tmp_path, rows):
    item = {"prompt": ex.CODE, "canonical_solution": SOLUTION, "test_list": asserts("longest_plateau")}
    write_rows(tmp_path / "items.jsonl", [item])
    build = build_of(tmp_path, rows, benchmarks=[{"path": "items.jsonl"}]).run("clean_prompts")
    return build.ledger().sort("source_row")["detail"].str.extract(r"rule (\w+)").to_list()


@pytest.mark.parametrize(
    "text", [RENAMED, IN_JAVASCRIPT, f"Complete this:\n```python\n{RENAMED}```\nThanks!"]
)
def test_a_task_is_read_apart_into_what_it_says_and_its_examples(text):
    program = program_of(text)
    assert program.description == "Gives the length of the longest run of neighbouring levels that are equal."
    assert program.examples == {"[ 7 7 1 2"}


@pytest.mark.parametrize("shown", ["[7, 7, 1] -> 2", "Input: levels = [7,7,1]\nOutput: 2"])
def test_an_example_needs_no_call(shown):
    program = program_of(f"Return the length of the longest level run.\n{shown}")
    assert (program.description, program.examples) == (
        "Return the length of the longest level run.",
        {"[ 7 7 1 2"},
    )


def test_a_request_that_names_a_function_is_prose():
    request = "Write a Python function flat_stretch(levels) for me. It gives the longest run of equal levels."
    assert program_of(request).description == request


def test_a_solution_is_the_same_under_other_names():
    assert program_of(RENAMED).steps == program_of(ex.CODE, SOLUTION).steps


def test_a_renamed_task_is_a_leak_and_its_neighbour_is_none(tmp_path):
    renamed, other = leaks(tmp_path, [{"prompt": RENAMED}, {"prompt": OTHER}])
    assert renamed in ("code", "solution")
    assert other is None


def test_an_items_tests_give_away_a_task_whose_words_do_not(tmp_path):
    other_results = [(given, result + 1) for given, result in CALLS]
    rows = [
        {"prompt": VAGUE, "test_list": asserts("solve")},
        {"prompt": f"{VAGUE} Be brief.", "test_list": asserts("solve", other_results)},
        {"prompt": f"{VAGUE} Use no imports at all.", "test_list": asserts("solve", CALLS[:1])},
    ]
    assert leaks(tmp_path, rows) == ["tests", None, None]


@pytest.mark.parametrize(
    "text", ["def f(", 'def f():\n    """', "function g() { /*", "```", "def f(x):\n" + "'(" * 9000]
)
def test_broken_code_matches_nothing(text):
    assert LeakFinder(ex.items_of([ex.CODE])).find([text], codes=[text]).is_empty()


def test_accuracy_on_public_data(public_data):
    benchmarks = leak_cases.benchmarks()
    finder = LeakFinder([item.record for item in benchmarks["humaneval"]])

    def flagged(cases):
        found = finder.find([case.text for case in cases], codes=[case.code for case in cases])
        return found.filter(verdict="contaminated").height / len(cases)

    assert flagged([case for case in leak_cases.rephrasings(benchmarks) if "HumanEval" in case.group]) >= 0.6
    assert flagged(leak_cases.programming_rows()) <= 0.01


def test_tasks_in_another_script_that_share_only_the_usual_words_are_kept():
    frame = "Напишите функцию на Python, которая принимает список целых чисел и возвращает {}."
    item = frame.format("длину самой длинной возрастающей подпоследовательности")
    found = LeakFinder(ex.items_of([*ex.ITEMS, item])).find([frame.format("сумму всех чётных элементов")])
    assert found.filter(rule="code", verdict="contaminated").is_empty()
