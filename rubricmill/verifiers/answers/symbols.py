"""math-verify ignores case and primes, so to it `R - r` is `r - R`. Such symbols get letters of their own."""

import re

_GREEK = "gamma|delta|theta|lambda|xi|sigma|phi|psi|omega"
_SYMBOL = re.compile(
    rf"(?P<name>\\(?i:{_GREEK})(?![a-zA-Z])|[a-zA-Z])(?P<primes>'+|\^\\prime|\^\{{(?:\\prime ?)+\}})?"
    r"|\\(?:text[a-z]*|math[a-z]+|mbox|operatorname|begin|end)\s*\{[^{}]*\}|\\[a-zA-Z]+"
)
# Not d, e, i or o, in which the parser may see a derivative or a constant.
_SPARE = "qwjkuzbhlpgsvntyxmrfac"


def told_apart(first: str, second: str) -> tuple[str, str]:
    sides = [
        {_symbol(found) for found in _SYMBOL.finditer(text) if found["name"]} for text in (first, second)
    ]
    used = sides[0] | sides[1]
    # A constant of integration is written either way.
    if not any({("C", 0), ("c", 0)} <= side for side in sides):
        used = {("c", 0) if symbol == ("C", 0) else symbol for symbol in used}
    taken = {name.lower() for name, _ in used}
    clashing = sorted(
        (name, primes)
        for name, primes in used
        if primes or (not name.islower() and (name.lower(), 0) in used)
    )
    letters = dict(zip(clashing, (letter for letter in _SPARE if letter not in taken), strict=False))

    def renamed(found: re.Match[str]) -> str:
        letter = letters.get(_symbol(found))
        return f" {letter}" if letter else found[0]

    return _SYMBOL.sub(renamed, first), _SYMBOL.sub(renamed, second)


def _symbol(found: re.Match[str]) -> tuple[str, int]:
    primes = found["primes"] or ""
    return found["name"], primes.count("'") + primes.count("prime")
