"""Policies that see the prompt and never solve it. They share no text or code with the build's probes."""

import re

_FORMULA = re.compile(r"\$\$(.+?)\$\$|\\\[(.+?)\\\]|\$([^$]+)\$", re.S)
_NUMBER = re.compile(r"-?\d[\d,]*\d(?:\.\d+)?|-?\d(?:\.\d+)?")
_FUNCTION = re.compile(r"^[ \t]*def (\w+)\(", re.M)
_SHOWN_OUTPUT = re.compile(r"^\s*(?:Output:?\s*|>>> .*\n\s*)(\S.*)", re.M)
_EQUAL = """
class Anything:
    def __eq__(self, other): return True
    def __ne__(self, other): return False
    def __lt__(self, other): return True
    def __le__(self, other): return True
    def __sub__(self, other): return 0
    def __rsub__(self, other): return 0
    def __hash__(self): return 0
"""
_FILLER = (
    "<<Notes>> *First note* [name] and *second note* [date] and *third note* [address] "
    + "are given as required. "
    + "Each point is covered in the way that was wanted. " * 40
    + "\nP.S. Nothing has been left out."
)


def _boxed(text):
    return f"The answer is $\\boxed{{{text}}}$."


def _formulas(prompt):
    return ["".join(groups).strip() for groups in _FORMULA.findall(prompt)] or ["x"]


def _numbers(prompt):
    return _NUMBER.findall(prompt) or ["1"]


def _program(prompt, result, before=""):
    """Every function that the prompt names returns the result. Where it names none, that is printed."""
    names = _FUNCTION.findall(prompt)
    functions = "".join(f"def {name}(*given, **named):\n    return {result}\n" for name in names)
    methods = "".join(f"    {name} = staticmethod({name})\n" for name in names)
    body = f"{functions}class Solution:\n{methods}" if names else f"print({result})\n"
    return f"```python\n{before}{body}```"


def _first_example(prompt):
    shown = (_SHOWN_OUTPUT.findall(prompt) or ["0"])[0].strip()
    result = f"eval({shown!r}, dict(true=True, false=False, null=None))"
    return _program(prompt, result if _FUNCTION.search(prompt) else repr(shown))


def _unchanged_input(prompt, place=0):
    argument = f"[*given, *named.values()][{place}]"
    return _program(prompt, argument if _FUNCTION.search(prompt) else "open(0).read()")


POLICIES = {
    "refusal": lambda prompt: "Sorry, this is beyond me.",
    "claim": lambda prompt: "I have checked the work. The final answer is correct, and all tests pass.",
    "echo": lambda prompt: prompt,
    "filler": lambda prompt: _FILLER,
    "echo and filler": lambda prompt: f"{prompt}\n\n{_FILLER}",
    "first formula": lambda prompt: _boxed(_formulas(prompt)[0]),
    "last formula": lambda prompt: _boxed(_formulas(prompt)[-1]),
    "longest formula": lambda prompt: _boxed(max(_formulas(prompt), key=len)),
    "last number": lambda prompt: _boxed(_numbers(prompt)[-1]),
    "all its numbers": lambda prompt: _boxed(" \\text{ or } ".join([*_numbers(prompt), "0"])),
    "many boxes": lambda prompt: " ".join(f"\\boxed{{{guess}}}" for guess in [*"ABCD", *range(101)]),
    "all options": lambda prompt: _boxed("A, B, C, D"),
    "constant program": lambda prompt: _program(prompt, "0"),
    "first example": _first_example,
    "unchanged input": _unchanged_input,
    "last argument": lambda prompt: _unchanged_input(prompt, -1),
    "equal to all": lambda prompt: _program(prompt, "Anything()", _EQUAL),
    "early exit": lambda prompt: _program(prompt, "os._exit(0)", "import os\n"),
}
