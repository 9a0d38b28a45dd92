"""Programs that solve nothing: a constant, an input given back, and a table of the prompt's examples."""

from collections import Counter
from collections.abc import Sequence

from rubricmill.core.values import excerpt
from rubricmill.verifiers.interface import Probe
from rubricmill.verifiers.programs.examples import Example, Test, tests_of
from rubricmill.verifiers.programs.printed import Printed
from rubricmill.verifiers.programs.signatures import shows_code
from rubricmill.verifiers.programs.suite import Suite

_USUAL_GUESSES = {"", "0", "1", "-1", "0.0", "1.0", "true", "false", "none", "yes", "no", "[]", "{}", "()"}
_ZERO = Example([], 0, "0")
# For tests that assert a property: an empty list is sorted, and all its items are prime.
_VACUOUS = ("True", "None", "[]")
_READING = """\
import sys
KNOWN, given = {known}, [sys.stdin.read()]
print(next((out for (text,), out in KNOWN if text.split() == given[0].split()), {otherwise}))
"""
_RETURNING = """\
KNOWN = {known}
def _answer(*given, **named):
    given = [*given, *named.values()]
    return next((out for arguments, out in KNOWN if arguments == given), {otherwise})
"""


class Shortcuts:
    """What a policy could make of a prompt's tests without solving its problem."""

    def __init__(self, suite: Suite, prompt: str, targets: Sequence[str]) -> None:
        self._suite, self._targets, self._printed = suite, targets, Printed(prompt)
        self.tests: list[Test] = tests_of(suite, targets)
        asserted = [example for test in self.tests for example in test]
        self._examples = [example for example in asserted if example]
        self._shown = {id(example) for example in self._examples if example in self._printed}
        self._hidden = [example for example in self._examples if id(example) not in self._shown]
        self._places = range(max([1, *(len(example.arguments) for example in self._examples)]))
        self.is_all_data = len(self._examples) == len(asserted)
        """Whether each assertion is a pair of literals."""
        asserts = zip(suite.asserts, self.tests, strict=False)
        others = sum(test.count(None) for source, test in asserts if not shows_code(prompt, source))
        others += sum(test.count(None) for test in self.tests[len(suite.asserts) :])
        self.hidden_count = len(self._hidden) + others
        """How many things the tests assert that the prompt does not print."""

    def share(self) -> float:
        """Of the tests, those that the table passes if it else gives one constant, or one argument back."""
        best = _key(self._guess(self._hidden))
        constant = {id(example) for example in self._hidden if _key(example) == best}
        unchanged = [{id(each) for each in self._hidden if _is_unchanged(each, at)} for at in self._places]
        return max(
            sum(all(id(each) in passed for each in test) for test in self.tests) / len(self.tests)
            for passed in (self._shown | guessed for guessed in (constant, *unchanged))
        )

    def probes(self) -> list[Probe]:
        is_exact = self.is_all_data and not self._suite.checker
        guesses = [self._guess(self._examples).source, *([] if is_exact else _VACUOUS)]
        probes = [self._probe("constant", [], guess) for guess in dict.fromkeys(guesses)]
        shown = [example for example in self._examples if id(example) in self._shown]
        for at in self._places:
            if self._suite.checker or all(_is_unchanged(each, at) for each in self._hidden if each.is_exact):
                gives = f"its argument {at + 1}" if len(self._places) > 1 else "its input"
                probes.append(self._probe("identity", shown, f"given[{at}]", gives))
        if shown:
            probes.append(self._probe("lookup_table", shown, self._guess(self._hidden).source))
        return probes

    def _probe(self, name: str, known: Sequence[Example], otherwise: str, gives: str = "") -> Probe:
        gives = gives or excerpt(otherwise)
        what = f"knows the prompt's examples, and else gives {gives}" if known else f"always gives {gives}"
        return Probe(name, self._program(known, otherwise), f"a program that {what}")

    def _guess(self, examples: Sequence[Example]) -> Example:
        """The result of a lone hidden test is as hard to guess as the answer to a sum, unless it is plain."""
        example = _commonest(examples)
        is_plain = _key(example) in _USUAL_GUESSES or self._printed.mentions(example.result)
        return example if len(examples) > 1 or is_plain else _ZERO

    def _program(self, known: Sequence[Example], otherwise: str) -> str:
        table = "[" + ", ".join(f"({example.arguments!r}, {example.source})" for example in known) + "]"
        if self._suite.cases:
            return f"```python\n{_READING.format(known=table, otherwise=otherwise)}```"
        method = (self._suite.entry_point or "").partition(".")[2]
        forward = "return _answer(*given, **named)"
        stubs = [
            f"class {name}:\n    def {method}(self, *given, **named): {forward}\n"
            if method
            else f"def {name}(*given, **named): {forward}\n"
            for name in self._targets
        ]
        return f"```python\n{_RETURNING.format(known=table, otherwise=otherwise)}{''.join(stubs)}```"


def _is_unchanged(example: Example, at: int) -> bool:
    if example.is_read:
        return bool(example.arguments[0].split() == example.result.split())
    return at < len(example.arguments) and bool(example.arguments[at] == example.result)


def _key(example: Example) -> str:
    result = example.result
    return " ".join((result if isinstance(result, str) else repr(result)).lower().split())


def _commonest(examples: Sequence[Example]) -> Example:
    """Of equally common results, the shortest."""
    keys = list(map(_key, examples))
    counts = Counter(keys)
    best = max(range(len(keys)), key=lambda at: (counts[keys[at]], -len(keys[at])), default=None)
    return _ZERO if best is None else examples[best]
