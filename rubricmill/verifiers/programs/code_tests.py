"""Finding the program in a response, and deciding how many of its tests it passes."""

import math
import re
import secrets
import textwrap

from rubricmill.core.errors import RunError
from rubricmill.core.records import Case, CodeTests
from rubricmill.recipe.reward import Sandbox
from rubricmill.verifiers.programs.bubblewrap import run_job

FORMAT_INSTRUCTION = "Give your complete solution in one ```python code block."

_LONGEST_PROGRAM = 500_000
_PYTHON = frozenset({"", "py", "py3", "python", "python3"})
_TAGGED = re.compile(r"<(answer|code|solution)>((?:(?!<\1>).)*?)</\1>", re.DOTALL)
_DECIMAL = re.compile(r"-?\d+\.\d+(?:[eE][-+]?\d+)?")


def share_passed(response: str, tests: CodeTests, limits: Sandbox | None = None) -> float:
    """1.0 if the program passes every test. Raises RunError where there is no sandbox to run it in."""
    limits = limits or Sandbox()
    program = {"blocks": code_blocks(response[-_LONGEST_PROGRAM:]), "preamble": tests.preamble}
    passed = 0
    if tests.asserts:
        # A test passes by writing a secret of its own, so no exit status or printed word can stand for it.
        tokens = [secrets.token_hex(16) for _ in tests.asserts]
        job = {"asserts": tests.asserts, "entry_point": tests.entry_point, "tokens": tokens}
        report = run_job(program | job, "", limits).report
        passed += sum(token in report for token in tokens)
    for case in tests.cases:
        # The expected output stays outside the sandbox.
        outcome = run_job(program, case.input, limits, output_bytes=4 * len(case.output))
        passed += outcome.status == 0 and _prints(case, outcome.output)
        if outcome.overran:
            break
    return passed / (len(tests.asserts) + len(tests.cases))


def check_sandbox(limits: Sandbox | None = None) -> None:
    """Raise RunError, saying what to install or allow, unless code can be tested here."""
    limits = limits or Sandbox()
    for package in limits.packages or ["math"]:
        if share_passed(f"import {package}", CodeTests(asserts=[f"assert {package}"]), limits) < 1:
            raise RunError(
                f"`import {package}` fails in the sandbox. Add what it imports to `reward.sandbox.packages`, "
                "or raise `reward.sandbox.memory_mb`."
            )


def code_blocks(response: str) -> list[str]:
    """The fenced Python blocks, of which the last may be left open; or else tagged code, or all text."""
    blocks: list[str] = []
    lines: list[str] = []
    language: str | None = None
    indent, quotes = "", 0
    # Longer fences, and those of tildes, are fences too.
    response = re.sub(r"(?m)^([ \t]*+)(?:````+|~~~+)(?=[ \t]*\w*\r?$)", r"\1```", response)
    for line in response.split("\n"):
        before, fence, after = line.partition("```")
        if language is None:
            if fence and "`" not in after:
                language, lines, quotes = re.split(r"[\s:,{]", after.lower().strip())[0], [], 0
                indent = before if before.isspace() else ""
        elif fence and not after.strip("` \r") and not _quoted(before, indent, quotes):
            if language in _PYTHON:
                blocks.append("\n".join([*lines, before]))
            language = None
        else:
            lines.append(line.removeprefix(indent))
            quotes += line.count('"""')
    if language in _PYTHON and textwrap.dedent("\n".join(lines)).strip():
        blocks.append("\n".join(lines))
    return blocks or [tagged[2] for tagged in _TAGGED.finditer(response)] or [response.partition("```")[0]]


def _quoted(before: str, indent: str, triple_quotes: int) -> bool:
    """Whether a fence stands in a string on its own line, or in an indented docstring."""
    in_docstring = triple_quotes % 2 and before.isspace() and before != indent
    return bool(in_docstring or before.count('"') % 2 or before.count("'") % 2)


def _prints(case: Case, output: str) -> bool:
    """Line by line and word by word, with decimals equal to within a millionth."""
    expected, given = ([line.split() for line in text.strip().splitlines()] for text in (case.output, output))
    return [len(line) for line in expected] == [len(line) for line in given] and all(
        _same_word(a, b)
        for first, second in zip(expected, given, strict=True)
        for a, b in zip(first, second, strict=True)
    )


def _same_word(expected: str, given: str) -> bool:
    if expected == given or not _DECIMAL.fullmatch(expected):
        return expected == given
    try:
        return math.isclose(float(expected), float(given), rel_tol=1e-6, abs_tol=1e-6)
    except ValueError:
        return False
