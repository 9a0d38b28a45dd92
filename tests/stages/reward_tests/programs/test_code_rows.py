import pytest

from rubricmill.verifiers.kinds import task_verifier
from testbed.cases import cases

CODE_CASES = cases("rows")[:12]


def stdin(problem, pairs, **more):
    inputs, outputs = zip(*pairs, strict=True)
    return {"problem": problem, "tests": {"inputs": inputs, "outputs": outputs}, **more}


SQUARES = [(f"{n}\n", f"{n * n}\n") for n in (3, 4, 12, 15)]
SQUARE = "Read n and print its square.\nInput\n3\nOutput\n9\nInput\n4\nOutput\n16"
# The build stops where one reason takes most of a source.
SOUND = [stdin(f"Read n and {verb} n * n.", SQUARES) for verb in ("print", "write out the value of", "show")]


def test_the_code_cases(tested):
    built = tested([case["record"] for case in CODE_CASES])
    for place, case in enumerate(CODE_CASES):
        assert (place in built.kept) != (place in built.dropped), case["case"]
        assert case["ships"] in (None, place in built.kept), case["case"]
        if place in built.kept:
            asked = built.kept[place].rendered[-1].content
            assert all(text in asked for text in case.get("prompt_has", [])), case["case"]
            assert all(built.score(place, text) == 1 for text in case.get("full", [])), case["case"]
            assert all(built.score(place, text) < 1 for text in case.get("less", [])), case["case"]
    reasons = [reason for _, (reason, _) in sorted(built.dropped.items())]
    assert reasons == ["several_outputs", "reward_gameable", "reference_fails"]


def test_a_shared_header_is_no_prompt(tested):
    rows = cases("header_as_prompt")
    built = tested(rows)
    for place, row in enumerate(rows):
        assert built.kept[place].messages[-1].content == row["query"]
        assert [built.score(place, other["completion"]) for other in rows].count(1) == 1
        assert built.score(place, row["completion"]) == 1


@pytest.mark.parametrize(
    ("row", "reason", "words"),
    [
        (stdin(SQUARE, SQUARES[:2]), "reward_gameable", "every test is printed"),
        (stdin("Is n even?", [("2", "YES"), ("4", "YES")]), "reward_gameable", "`constant`"),
        (
            stdin("Is n even? For 3 print NO.", [("3", "NO"), ("2", "YES"), ("4", "YES")]),
            "reward_gameable",
            "`lookup_table`",
        ),
        (
            {"prompt": "Make this hold:\nassert len(f(3)) > 2", "test_list": ["assert len(f(3)) > 2"]},
            "reward_gameable",
            "every test is printed",
        ),
        (
            {"prompt": "Write rising(xs).", "test": "out = rising([2, 1])\nassert out == sorted(out)"},
            "reward_gameable",
            "a program that always gives `[]`",
        ),
        (
            {"prompt": "Drop repeats.", "test_list": [f"assert once({xs}) == {xs}" for xs in ([1, 2], [7])]},
            "reward_gameable",
            "always gives its input",
        ),
        (
            {"prompt": "The larger.", "test_list": [f"assert most({n}, {n + 3}) == {n + 3}" for n in (4, 9)]},
            "reward_gameable",
            "always gives its argument 2",
        ),
        (stdin("Sort a line.", [("1 2", "1 2"), ("4 8", "4 8")]), "reward_gameable", "`identity`"),
        (stdin("Square n.", SQUARES, solution="print(int(input()) * 3)"), "reference_fails", "gave `12`"),
        (stdin("This is an interactive problem. Guess n.", SQUARES), "interactive", "talk"),
        (
            {"question": "Square n.", "input_output": "", "solutions": ["print(input())"]},
            "untestable",
            "no tests",
        ),
    ],
)
def test_an_unsound_problem_is_dropped_with_the_reason(tested, row, reason, words):
    ((found, detail),) = tested([row, *SOUND]).dropped.values()
    assert found == reason and words in detail


def test_the_printed_examples_earn_no_partial_credit(tested):
    built = tested([stdin(SQUARE, SQUARES)])
    assert {"constant", "lookup_table"} <= set(built.kept[0].tested)
    assert built.score(0, "print({3: 9, 4: 16}.get(int(input()), 144))") == 0
    rows = [stdin(SQUARE, [*SQUARES, ("20", "400")])]
    assert 0 < tested(rows).score(0, "print(min(int(input()) ** 2, 225))") < 0.5


def test_giving_the_input_back_earns_no_partial_credit(tested):
    built = tested([stdin("Read n. Print its absolute value.", [("5", "5"), ("7", "7"), ("-2", "2")])])
    assert [built.score(0, f"print({text})") for text in ("input()", "abs(int(input()))")] == [0, 1]


@pytest.mark.parametrize("lazy", "abc")
def test_giving_any_one_argument_back_earns_no_partial_credit(tested, lazy):
    calls = [[n + 10 * (name == lazy) for name in "abc"] for n in (2, 3, 4)] + [[5, 6, 7], [9, 8, 1]]
    tests = [f"assert most{tuple(call)} == {max(call)}" for call in calls]
    built = tested([{"prompt": "Return the largest of three numbers.", "test_list": tests}])
    assert [built.score(0, f"def most(a, b, c): return {text}") for text in (lazy, "max(a, b, c)")] == [0, 1]


def test_the_reference_is_the_first_solution_that_passes(tested):
    right = "print(int(input()) ** 2)"
    (row,) = tested([stdin(SQUARE, SQUARES, solutions=["from fractions import gcd", right])]).kept.values()
    assert row.reference == right and "reference" in row.tested
    assert task_verifier(row.verifiers).solutions == []


def test_a_reference_in_another_language_proves_nothing(tested):
    (row,) = tested([stdin(SQUARE, SQUARES, solution="#include <cstdio>\nint main() {\n}")]).kept.values()
    assert "no_reference" in row.flags


def test_a_list_in_any_order_passes_only_where_the_statement_says_so(tested):
    tests = ["assert divisors(6) == [1, 2, 3, 6]", "assert divisors(4) == [1, 2, 4]"]
    prompts = ("List the divisors. Return the answer in any order.", "List the divisors, rising.")
    built = tested([{"prompt": prompt, "test_list": tests} for prompt in prompts])
    falling = "def divisors(n): return [d for d in range(n, 0, -1) if n % d == 0]"
    assert [built.score(place, falling) for place in (0, 1)] == [1, 0]


def test_tests_that_need_live_objects_are_flagged(tested):
    solution = "LIMIT = 5\ndef over(n):\n    return n > LIMIT\n"
    test = "import solution\nsolution.LIMIT = 1\nassert solution.over(2)\nassert not solution.over(1)"
    built = tested([{"question": "Write over(n), with a LIMIT.", "solution": solution, "test": test}, *SOUND])
    assert ["live_objects" in built.kept[place].flags for place in (0, 1)] == [True, False]
    assert built.score(0, solution) == 1
