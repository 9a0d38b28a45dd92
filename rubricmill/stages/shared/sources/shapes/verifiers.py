"""What code can decide about a response: IFEval's instructions, and a program's tests."""

import json
import re
from typing import Any

from rubricmill.core.errors import Drop
from rubricmill.core.records import Check
from rubricmill.core.values import (
    Fields,
    Number,
    excerpt,
    is_blank,
    listed,
    member,
    text_of,
    unpacked,
)
from rubricmill.stages.shared.sources import names
from rubricmill.stages.shared.sources.shapes.layout import Draft, Layout, Step

_LANGUAGE_PREFIX = re.compile(r"^en:(?=\w+:)")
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


def _typed(value: Any) -> Any:
    """Here alone a number must be one. Tables turn 3 into 3.0, and fill gaps with nulls."""
    if isinstance(value, dict):
        return {key: _typed(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_typed(item) for item in value]
    if isinstance(value, Number | float):
        return int(float(value)) if float(value).is_integer() else float(value)
    return value


def _checks(ids: Any, arguments: Any) -> list[dict[str, str]]:
    ids, arguments = listed(unpacked(ids)), listed(unpacked(arguments))
    if arguments and len(arguments) != len(ids):
        raise Drop("unreadable", f"it has {len(ids)} instructions and {len(arguments)} sets of arguments")
    return [
        {
            "name": _LANGUAGE_PREFIX.sub("", text_of(name)),
            "arguments": json.dumps(
                _typed(unpacked(given) or {}), ensure_ascii=False, sort_keys=True, default=str
            ),
        }
        for name, given in zip(ids, arguments or [None] * len(ids), strict=True)
    ]


def checks_step(layout: Layout) -> Step | None:
    ids = layout.one("checks", ["instruction_id_list"])
    if ids is None:
        return None
    arguments = layout.one("checks", ["kwargs"])

    def step(record: Fields, draft: Draft) -> None:
        checks = _checks(ids(record), arguments(record) if arguments else None)
        if arguments or all(map(_is_complete, checks)):
            draft["checks"] = checks
        else:
            layout.note("it has no `kwargs`, so rows whose instructions need arguments have no checks")

    return step


def _is_complete(check: dict[str, str]) -> bool:
    from rubricmill.verifiers.checks import validate

    try:
        validate(Check.model_validate(check))
    except ValueError:
        return False
    return True


def _is_tests(value: Any) -> bool:
    first = next(iter(listed(value)), None)
    if isinstance(first, dict):
        return bool({"input", "inputs", "stdin"} & set(first))
    return any(isinstance(item, str) and _ASSERTS.search(item) for item in listed(value))


def _code_tests(value: Any, preamble: str = "", entry_point: str | None = None) -> dict[str, Any]:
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


def tests_step(layout: Layout) -> Step | None:
    get = layout.one("tests", names.TESTS)
    if get is None:
        return None
    entry_point = layout.one("entry point", ["entry_point"])
    setup = layout.one("test setup", ["test_setup_code", "test_imports"])

    def step(record: Fields, draft: Draft) -> None:
        value = unpacked(get(record))
        if is_blank(value) or (layout.setting("tests") is None and not _is_tests(value)):
            return
        function = text_of(entry_point(record)).strip() if entry_point else ""
        preamble = _lines(unpacked(setup(record))) if setup else ""
        prompt = draft["messages"][-1][1] if draft["messages"] else ""
        if function and f"def {function}(" in prompt and "```" not in prompt and _is_code(prompt):
            preamble = "\n".join(filter(None, [preamble, prompt]))
        tests = _code_tests(value, preamble, function or None)
        solution = member(record, ("code", "solution", "canonical_solution"))
        if isinstance(solution, str) and not tests["entry_point"]:
            tests["entry_point"] = _tested_function(tests["asserts"], solution)
        if tests["asserts"] or tests["cases"]:
            draft["tests"] = tests

    return step


def _is_code(text: str) -> bool:
    return re.match(r"\s*(from \S+ import |import \w|def \w|class \w|#|@|\w+ = )", text) is not None


def add_packed_verifier(value: Any, draft: Draft) -> bool:
    """Sets for RL pack instructions or tests into the ground truth, which is then no answer."""
    first = next(iter(listed(value)), None)
    if not isinstance(first, dict):
        return False
    if ids := member(first, ("instruction_id", "instruction_id_list")):
        draft["checks"] = _checks(ids, first.get("kwargs"))
    elif _is_tests(value):
        draft["tests"] = _code_tests(value)
    else:
        return "func_name" in first
    return True
