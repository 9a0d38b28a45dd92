"""Numbers in English words."""

import re

_UNITS = "zero one two three four five six seven eight nine"
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"

_UNDER_TWENTY = {word: value for value, word in enumerate(f"{_UNITS} {_TEENS}".split())}
VALUES = _UNDER_TWENTY | {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_WORDS = {value: word for word, value in VALUES.items()}
_ADDENDS = VALUES | {"a": 1, "and": 0}
_SCALES = {"billion": 10**9, "million": 10**6, "thousand": 10**3}

_DIGIT, _TEEN, _TEN = (f"(?:{words.replace(' ', '|')})" for words in (_UNITS, _TEENS, _TENS))
_UNDER_100 = f"(?:{_TEN}(?: {_DIGIT})?|{_TEEN}|{_DIGIT})"
_GROUP = f"(?:(?:{_UNDER_100}|a) hundred(?:(?: and)? {_UNDER_100})?|{_UNDER_100})"
_LARGE = "".join(f"(?:(?:{_GROUP}|a) {scale}(?:,? (?:and )?)?)?" for scale in _SCALES)
_NUMBER = re.compile(
    f"(?P<whole>{_LARGE}{_GROUP}?)(?: point(?P<places>(?: {_DIGIT})+)|(?P<half> and a half))?"
)
# A run of number words is read whole or not at all, so "one hundred twenty" never gives 20.
_SCALE = f"(?:{'|'.join(['hundred', 'dozen', 'trillion', *_SCALES])})"
_WORD = rf"(?:{_TEN}|{_TEEN}|{_DIGIT}|(?:a )?{_SCALE})\b"
_JOINT = r"(?:[- ]| point |(?<=hundred) and |(?:(?<=thousand)|(?<=illion))(?:,| and) )"
_RUN = re.compile(rf"(?<![\w-]){_WORD}(?:{_JOINT}{_WORD})*(?: and a half\b)?")
_NOT_A_COUNT = re.compile(r"-| (?:of|hal(?:f|ves)|(?:third|(?:four|fif|six|seven|eigh|nin|ten)th)s?)\b")


def spelled(number: int) -> str:
    """Of a whole number under a hundred."""
    return _WORDS.get(number) or f"{_WORDS[number - number % 10]} {_WORDS[number % 10]}"


def with_digits(text: str) -> str:
    """The text in lower case, with "120" for "one hundred and twenty". What is in doubt stays in words."""
    return _RUN.sub(_digits, text.lower())


def _digits(run: re.Match[str]) -> str:
    number = _NUMBER.fullmatch(run[0].replace("-", " "))
    if not number or _NOT_A_COUNT.match(run.string, run.end()):
        return run[0]
    total = group = 0
    for word in re.findall(r"\w+", number["whole"]):
        if word in _SCALES:
            total, group = total + group * _SCALES[word], 0
        else:
            group = group * 100 if word == "hundred" else group + _ADDENDS[word]
    places = (
        "5" if number["half"] else "".join(str(VALUES[word]) for word in (number["places"] or "").split())
    )
    return f"{total + group}.{places}" if places else str(total + group)
