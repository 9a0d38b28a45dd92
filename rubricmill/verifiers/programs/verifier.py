"""A response's program against its tests."""

import re
import secrets
from collections.abc import Callable, Sequence
from typing import Any, Self

from rubricmill.core.errors import Drop, RunError
from rubricmill.core.records import Message, Prompt, Record
from rubricmill.core.values import Fields, listed
from rubricmill.recipe.reward import Sandbox
from rubricmill.verifiers.interface import Columns, Needs, Probes, Result, Verifier
from rubricmill.verifiers.programs import reading
from rubricmill.verifiers.programs.blocks import code_blocks
from rubricmill.verifiers.programs.bubblewrap import run_job
from rubricmill.verifiers.programs.imports import missing_modules
from rubricmill.verifiers.programs.outputs import same_output

_LONGEST_PROGRAM = 500_000
_OWN_FORMAT = re.compile(r"code (?:block|fence)|delimiters|backticks|only (?:the )?code", re.IGNORECASE)


class Case(Record):
    """What a program reads, and what it must print."""

    input: str
    output: str


class CodeTests(Verifier):
    """Tests for a Python program: asserts, or cases of input and output."""

    needs = Needs(sandbox=True)

    preamble: str = ""
    """Code that a response may continue or rely on: imports, a signature."""
    asserts: list[str] = []
    """Python source, run after the program. Any exception fails it."""
    entry_point: str | None = None
    cases: list[Case] = []
    sandbox: Sandbox = Sandbox()

    def verify(self, response: str, prompt: Sequence[Message] = ()) -> Result:
        program = {"blocks": code_blocks(response[-_LONGEST_PROGRAM:]), "preamble": self.preamble}
        passed = 0
        if self.asserts:
            # A test passes by writing a secret of its own, so no exit status or output can stand for it.
            tokens = [secrets.token_hex(16) for _ in self.asserts]
            job = {"asserts": self.asserts, "entry_point": self.entry_point, "tokens": tokens}
            report = run_job(program | job, "", self.sandbox).report
            passed += sum(token in report for token in tokens)
        for case in self.cases:
            # The expected output stays outside the sandbox.
            outcome = run_job(program, case.input, self.sandbox, output_bytes=4 * len(case.output))
            passed += outcome.status == 0 and same_output(case.output, outcome.output)
            if outcome.overran:
                break
        tests = len(self.asserts) + len(self.cases)
        return Result(passed == tests, passed / tests)

    def format_instruction(self, prompt: Prompt) -> str | None:
        if any(_OWN_FORMAT.search(message.content) for message in prompt.messages):
            return None
        return "Give your complete solution in one ```python code block."

    def probes(self, prompt: Prompt) -> Probes:
        solutions = [text for text in (prompt.reference, prompt.answer) if text]
        constant = [f"print({case.output!r})" for case in self.cases[:1]]
        return Probes(solutions[:1], failing=["pass", *constant])

    def check_ready(self) -> None:
        for package in self.sandbox.packages or ["math"]:
            trial = CodeTests(asserts=[f"assert {package}"], sandbox=self.sandbox)
            if not trial.verify(f"import {package}").passed:
                raise RunError(
                    f"`import {package}` fails in the sandbox. Add what it imports to "
                    "`reward.sandbox.packages`, or raise `reward.sandbox.memory_mb`."
                )

    def prepared(self, sandbox: Sandbox) -> Self:
        if missing := missing_modules([self.preamble, *self.asserts], sandbox.packages):
            raise Drop(
                "untestable",
                f"its tests import {', '.join(missing)}, which the sandbox lacks. "
                "To keep it, add that and what it imports to `reward.sandbox.packages`",
            )
        return self.model_copy(update={"sandbox": sandbox})

    def usual_domain(self) -> str:
        return "code"

    @classmethod
    def reader(cls, columns: Columns) -> Callable[[Fields, str], list[Self]] | None:
        read = reading.tests_reader(columns)
        return (lambda record, question: cls._if_any(read(record, question))) if read else None

    @classmethod
    def from_ground_truth(cls, value: Any) -> list[Self]:
        is_packed = isinstance(next(iter(listed(value)), None), dict) and reading.is_tests(value)
        return cls._if_any(reading.tests_in(value)) if is_packed else []

    @classmethod
    def _if_any(cls, tests: dict[str, Any]) -> list[Self]:
        return [cls(**tests)] if tests.get("asserts") or tests.get("cases") else []
