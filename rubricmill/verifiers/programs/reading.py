"""How sources write a program's tests."""

import re
from collections.abc import Callable
from typing import Any

from rubricmill.core.errors import Drop
from rubricmill.core.values import Fields, Number, excerpt, is_blank, listed, member, text_of, unpacked
from rubricmill.verifiers.interface import Columns

_COLUMNS = (
    "test_list",
    "tests",
    "test",
    "test_cases",
    "unit_tests",
    "test_code",
    "input_output",
    "public_tests",
)
_ASSERTS = re.compile(r"\bassert")
_TEST_FUNCTION = re.compile(r"^def (check|test\w*)\(([^)]*)\)", re.MULTILINE)
_RUN_UNITTEST = """

import unittest
_outcome = unittest.TestResult()
for _case in list(globals().values()):
    if isinstance(_case, type) and issubclass(_case, unittest.TestCase):
        unittest.defaultTestLoader.loadTestsFromTestCase(_case).run(_outcome)
assert _outcome.testsRun and _outcome.wasSuccessful()
"""
_CALLED = re.compile(r"(?<![\w.])([A-Za-z_]\w*)\s*\(")


def is_tests(value: Any) -> bool:
    first = next(iter(listed(value)), None)
    if isinstance(first, dict):
        return bool({"input", "inputs", "stdin"} & set(first))
    return any(isinstance(item, str) and _ASSERTS.search(item) for item in listed(value))


def tests_in(value: Any, preamble: str = "", entry_point: str | None = None) -> dict[str, Any]:
    asserts, cases = [], []
    for item in listed(value):
        if not isinstance(item, dict):
            asserts.append(text_of(item))
            continue
        given, expected = (
            member(item, ("inputs", "input", "stdin")),
            member(item, ("outputs", "output", "stdout")),
        )
        pairs = (
            list(zip(given, listed(expected), strict=False))
            if isinstance(given, list)
            else [(given, expected)]
        )
        if function := text_of(member(item, ("fn_name",))):
            entry_point = function
            asserts += [_call_assert(function, *pair) for pair in pairs]
        else:
            cases += [{"input": _lines(given), "output": _lines(expected)} for given, expected in pairs]
    asserts = [_runnable(test, entry_point) for test in asserts]
    return {"preamble": preamble, "asserts": asserts, "entry_point": entry_point, "cases": cases}


def _runnable(test: str, entry_point: str | None) -> str:
    """Tests that only define functions leave the calls to a runner. Without one, every program would pass."""
    if re.search(r"^class \w+\(.*TestCase\)", test, re.MULTILINE):
        return test + _RUN_UNITTEST
    calls = []
    for name, parameters in _TEST_FUNCTION.findall(test):
        if re.search(rf"^(?!def )(?:\S.*)?\b{name}\(", test, re.MULTILINE):
            continue
        if parameters.strip() and not (name == "check" and entry_point):
            needed = "an `entry_point` column" if name == "check" else "arguments from pytest"
            raise Drop("unreadable", f"its test `{name}` needs {needed}")
        calls.append(f"{name}({entry_point if parameters.strip() else ''})\n")
    return f"{test}\n\n{''.join(calls)}" if calls else test


def _lines(value: Any) -> str:
    return "\n".join(map(text_of, value)) if isinstance(value, list) else text_of(value)


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_literal(item)}" for key, item in value.items()) + "}"
    return str(value) if isinstance(value, Number) else repr(value)


def _call_assert(function: str, arguments: Any, expected: Any) -> str:
    """APPS wraps some expected values in a list and not others, so both readings pass."""
    if not function.isidentifier() or not isinstance(arguments, list):
        raise Drop("unreadable", f"the tests of {excerpt(function)} do not give its arguments as a list")
    accepted = [expected, *expected] if isinstance(expected, list) and len(expected) == 1 else [expected]
    target = f"(Solution().{function} if 'Solution' in globals() else {function})"
    return f"assert {target}(*{_literal(arguments)}) in {_literal(accepted)}"


def _tested_function(asserts: list[str], solution: str) -> str | None:
    """The function that the tests call and the source's own solution defines."""
    defined = re.findall(r"^def (\w+)", solution, re.MULTILINE)
    return next((name for test in asserts for name in _CALLED.findall(test) if name in defined), None)


def tests_reader(columns: Columns) -> Callable[[Fields, str], dict[str, Any]] | None:
    get = columns.one("tests", _COLUMNS)
    if get is None:
        return None
    entry_point = columns.one("entry point", ["entry_point"])
    setup = columns.one("test setup", ["test_setup_code", "test_imports"])

    def read(record: Fields, prompt: str) -> dict[str, Any]:
        value = unpacked(get(record))
        if is_blank(value) or (columns.setting("tests") is None and not is_tests(value)):
            return {}
        function = text_of(entry_point(record)).strip() if entry_point else ""
        preamble = _lines(unpacked(setup(record))) if setup else ""
        if function and f"def {function}(" in prompt and "```" not in prompt and _is_code(prompt):
            preamble = "\n".join(filter(None, [preamble, prompt]))
        tests = tests_in(value, preamble, function or None)
        solution = member(record, ("code", "solution", "canonical_solution"))
        if isinstance(solution, str) and not tests["entry_point"]:
            tests["entry_point"] = _tested_function(tests["asserts"], solution)
        return tests

    return read


def _is_code(text: str) -> bool:
    return re.match(r"\s*(from \S+ import |import \w|def \w|class \w|#|@|\w+ = )", text) is not None
