"""The parts of a programming task: what it says, its examples and its solution. Nothing is parsed or run."""

import builtins
import keyword
import re
from dataclasses import dataclass
from itertools import groupby, pairwise

import polars as pl

MOST_CHARACTERS = 12_000
FEWEST_WORDS = 4

DEFINITION = (
    r"\b(?:def|fn|func|fun)[ \t]+(\w+)[ \t]*(?:<[^>\n]*>)?\("
    r"|\bfunction[ \t]+(\w+)[ \t]*(?:<[^>\n]*>)?\([^()]*\)(?::[^{\n]*)?\s*\{"
    r"|\b(?:const|let|var)[ \t]+(\w+)[ \t]*=[ \t]*(?:function|\([^()\n]*\)[ \t]*=>)"
    r"|\b(?:int|void|bool|boolean|float|double|char|long|[Ss]tring|vector)\b[\w<>\[\]]*"
    r"[ \t*&]+(\w+)\([^()\n]*\)\s*\{"
)
"""The head of a function in the common languages."""
_REQUEST = (
    r"(?i-u:\b(?:write|implement|create|define|design|develop|complete|build|need)\b[a-z0-9+# ]{0,40} "
    r"(?:function|program|script|routine|code|method|algorithm)\b|\bpython\b"
    r"|\bfunction (?:that|which|to) (?:takes?|returns?|checks?)\b"
    r"|\b(?:array|list) of (?:integers|ints|strings)\b"
    r"|\bme a function\b|\b(?:given|takes|for) an? (?:string|array|list)\b|\b(?:integer|the) array\b)"
    r"|\bReturn (?:the|an?|true|True|whether) |`[a-z_]\w*[`(\[]"
)
# A Unicode word boundary would take polars off its fast path.
IS_TASK = pl.col("code").is_not_null() | pl.col("passage").str.contains(
    f"{DEFINITION}|{_REQUEST}".replace(r"\b", r"(?-u:\b)")
)

_DEFINITION = re.compile(DEFINITION)
_PARAMETERS = re.compile(r"\bdef \w+ ?\(([^)]*)")
_SUBSCRIPT = re.compile(r"\[[^:]*\]")
_PARAMETER = re.compile(r"(?:^|,)\s*(?!self\b)\w")
_BLOCK_COMMENT = re.compile(r'"""(.*?)(?:"""|\Z)|\'\'\'(.*?)(?:\'\'\'|\Z)|/\*(.*?)\*/', re.DOTALL)
_LINE_COMMENT = re.compile(r"(?:^|[ \t])(?:#|//)[ \t]+([^\n]*)", re.MULTILINE)
_FENCED = re.compile(r"```[^\n]*\n(.*?)(?:```|\Z)", re.DOTALL)
_START_OF_CODE = re.compile(r"^(?:from \w+ import|import \w|class \w|#include)", re.MULTILINE)
_STRING = r"""(?<!\w)(?:"[^"\n]*"|'[^'\n]*')"""
_LITERAL = re.compile(rf"{_STRING}|(?<![\w.])-?\d+(?:\.\d+)?|\b(?i:true|false|none|null)\b|\[")
_TOKEN = re.compile(rf"{_STRING}|\.?[A-Za-z_]\w*|\d+(?:\.\d+)?|[-+*/%<>=!&|^]+|[\[:]")
_CALL = re.compile(r"\b(\w+) ?\((?:\w+ ?= ?)?\s*(?:[-\d\[({\"']|\)|True|False)")
# An example without the function's name: `[1, 2] -> 3`.
_SHOWN = re.compile(r"""\s*[-\d\[({"'].*(?:->|=>|==|→|➞)""")
_INPUT_AND_OUTPUT = re.compile(
    r"\binput\b[^\n:]{0,4}:(.{1,400}?)\boutput\b[^\n:]{0,4}:\s*([^\n]+)", re.I | re.S
)
_NOT_PROSE = re.compile(
    r"\s*(?:@|:param|:r|(?:for )?(?:examples?|instance|input|output|args|explanation)\b[ \d]*:)", re.I
)
_SENTENCE_END = re.compile(r"(?<=[a-z][.?]) (?=[A-Z])")
_WORD_EDGE = re.compile(r"_+|(?<=[a-z])(?=[A-Z])")
_KNOWN = frozenset([*dir(builtins), *keyword.kwlist]) - {"pass", "for", "while", "print", "input", "def"}


@dataclass(frozen=True)
class Program:
    description: str
    """What the task says in prose, without its examples."""
    names: str
    """The words of all that it names."""
    examples: frozenset[str]
    """The values of each call and its result, without the function's name."""
    kinds: frozenset[str]
    """The types of those values."""
    steps: frozenset[str]
    """Runs of the solution's operations and constants, without its own names."""
    arity: int
    """The parameters of its last Python function, or -1."""


def words_of(code: str) -> str:
    return _WORD_EDGE.sub(" ", code)


def program_of(text: str, beside: str = "") -> Program:
    """`beside` has the solutions and tests that came with the text."""
    text, beside = text[:MOST_CHARACTERS], beside[:MOST_CHARACTERS]
    defined = [name for head in _DEFINITION.findall(f"{text}\n{beside}") for name in head if name]
    functions = [name for name in dict.fromkeys(defined) if name not in ("check", "main", "__init__")]
    prose, code = _prose_and_code(text)
    comments = "\n".join("".join(groups) for groups in _BLOCK_COMMENT.findall(code))
    code = _BLOCK_COMMENT.sub("", code)
    remarks = "\n".join(_LINE_COMMENT.findall(code))
    described = (_without_examples(source, functions) for source in (comments, prose, remarks))
    description = next((said for said in described if len(said.split()) >= FEWEST_WORDS), "")

    lines = _LINE_COMMENT.sub("", f"{code}\n{_BLOCK_COMMENT.sub('', beside)}").splitlines()
    solution = [line for line in lines if not _is_example(line, functions) and "import " not in line]
    examples = [values for source in (text, beside) for values in _examples(source, functions)]
    return Program(
        description,
        words_of(" ".join([*functions, *solution])),
        frozenset(" ".join(map(_value, values)) for values in examples),
        frozenset("".join(kind for kind, _ in groupby(map(_kind, values))) for values in examples),
        _steps([line for line in solution if not _DEFINITION.search(line) and "check(" not in line]),
        _arity(text),
    )


def _arity(text: str) -> int:
    signatures = _PARAMETERS.findall(text)
    return len(_PARAMETER.findall(_SUBSCRIPT.sub("", signatures[-1]))) if signatures else -1


def _prose_and_code(text: str) -> tuple[str, str]:
    if fenced := _FENCED.findall(text):
        return _FENCED.sub("\n", text), "\n".join(fenced)
    if not (head := _DEFINITION.search(text)):
        return text, ""
    starts = (_START_OF_CODE.search(text), _BLOCK_COMMENT.search(text), _LINE_COMMENT.search(text), head)
    start = min(found.start() for found in starts if found)
    return text[:start], text[start:]


def _is_example(line: str, functions: list[str]) -> bool:
    asserts = line.lstrip().startswith((">>>", "assert"))
    return (
        asserts
        or bool(_SHOWN.match(line))
        or any(name in functions for name in _CALL.findall(line) if not _DEFINITION.search(line))
    )


def _without_examples(prose: str, functions: list[str]) -> str:
    # A request is often one line, with an example in one of its sentences.
    said = (
        line.strip(" \t*")
        for before, line in pairwise(["", *_SENTENCE_END.sub("\n", prose).splitlines()])
        if not (_is_example(line, functions) or ">>>" in before or _NOT_PROSE.match(line.strip(" \t*")))
    )
    return " ".join(" ".join(said).split())


def _examples(text: str, functions: list[str]) -> list[list[str]]:
    found = [_LITERAL.findall(" ".join(sides)) for sides in _INPUT_AND_OUTPUT.findall(text)]
    for line, following in pairwise([*text.splitlines(), ""]):
        if _is_example(line, functions):
            answered = line.lstrip().startswith(">>>") and not following.lstrip().startswith(">>>")
            # What follows the last value of an assertion is its message.
            call = re.sub(rf"(==.*\S), *{_STRING}\s*$", r"\1", line) if "assert" in line else line
            found.append(_LITERAL.findall(f"{call} {following}" if answered else call))
    return [values for values in found if len(values) > 1]


def _value(literal: str) -> str:
    return literal[1:-1] if literal[0] in "\"'" else literal.lower().removesuffix(".0")


def _kind(literal: str) -> str:
    if literal[0] in "\"'":
        return "s"
    return "b" if literal.isalpha() else "[" if literal == "[" else "f" if "." in literal else "n"


def _steps(lines: list[str]) -> frozenset[str]:
    steps: set[str] = set()
    for line in lines:
        tokens = [
            "v" if token.isidentifier() and token not in _KNOWN else token.replace('"', "'")
            for token in _TOKEN.findall(line)
        ]
        for size in (1, 2, 3):
            steps.update(" ".join(tokens[at : at + size]) for at in range(len(tokens) - size + 1))
    return frozenset(steps)
