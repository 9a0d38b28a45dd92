import pytest

from rubricmill.verifiers.programs import statement
from rubricmill.verifiers.programs.examples import Example
from rubricmill.verifiers.programs.printed import Printed


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("Answers within 10-5 of the true value are accepted.", 1e-5),
        ("The absolute or relative error must not exceed $10^{-9}$.", 1e-9),
        ("Print it with a precision of 0.001.", 1e-3),
        ("An error of 10⁻⁴ is allowed.", 1e-4),
        ("Each weight is at least 10^-3.", None),
    ],
)
def test_the_stated_tolerance(sentence, expected):
    assert statement.tolerance(sentence) == expected


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("Print a divisor. If there are several, print any of them.", True),
        ("Any such arrangement is fine; output any one.", True),
        ("Print a valid colouring.", True),
        ("You can print the pairs in any order.", True),
        ('Print "YES", followed by the paths. Else print the minimum number of queries.', True),
        ("Print the order of the moves. If there is no solution, print -1.", True),
        ("Print the minimum number of moves. If there is no solution, print -1.", False),
        ("If several are smallest, delete any of them. Print the sum.", False),
        ("If there are several answers, print the smallest.", False),
        ("Print nothing if you do not\n    find any vowel.", False),
        ("Any answer within 10^-6 of the true one will be accepted.", False),
    ],
)
def test_several_right_outputs(sentence, expected):
    assert bool(statement.several_outputs(sentence, prints=True)) == expected


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("You may return the answer in any order.", True),
        ("Return the largest number made by joining the digits in any order.", False),
        ("The tasks can be done in any order.", False),
        ("Return the strongest values in any arbitrary order.", True),
        ("Write a function that returns all the subsets of a list in any order.", True),
        ("Find the divisors, and list them in no particular order.", True),
        ("Given a list of integers in arbitrary order, sort it.", False),
        ("Write a function to sort an array whose numbers may be in any order.", False),
        ("Return the sorted list of the numbers, which are given in any order.", False),
    ],
)
def test_any_order_is_about_the_result(sentence, expected):
    assert statement.allows_any_order(sentence) == expected


@pytest.mark.parametrize(
    ("arguments", "result", "expected"),
    [
        ([[1, 2], 3], True, True),
        ([[1, 2], 3], False, False),
        ([[2, 1], 3], True, False),
        (["(())"], 2, True),
        (["()"], 2, False),
    ],
)
def test_a_printed_example_is_found_however_it_is_written(arguments, result, expected):
    prompt = 'Input: nums = [1,2], k = 3\nOutput: true\n\nAnd for depth:\n>>> depth("(())")\n2'
    assert (Example(arguments, result, "") in Printed(prompt)) == expected


@pytest.mark.parametrize(
    ("arguments", "result", "expected"),
    [
        ([1, "2,3"], "2,3", True),
        (["5,1", "6"], "6", True),
        ([7, 8], 8, True),
        ([1, 2], 2, False),
        ([2, 3], 3, False),
        ([5, 6], 6, False),
        (["1", "2"], "2", False),
    ],
)
def test_a_part_of_a_printed_string_is_no_value(arguments, result, expected):
    prompt = 'larger(1, "2,3") ➞ "2,3"\nlarger("5,1", "6") ➞ "6"\nIt\'s plain that "larger(7, 8)" is 8.'
    assert (Example(arguments, result, "") in Printed(prompt)) == expected


@pytest.mark.parametrize(
    "prompt",
    ['Example: "5 -> 120"', '"Input: 5, Output: 120"', "In the '90s, f gave 5 -> 120 in our pupils' list"],
)
def test_an_example_between_quotation_marks_is_printed(prompt):
    assert Example([5], 120, "") in Printed(prompt)
