"""English words for the whole numbers under a hundred."""

_UNITS = "zero one two three four five six seven eight nine"
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"

UNDER_TWENTY = {word: value for value, word in enumerate(f"{_UNITS} {_TEENS}".split())}
TENS = {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
VALUES = UNDER_TWENTY | TENS
_WORDS = {value: word for word, value in VALUES.items()}


def spelled(number: int) -> str:
    return _WORDS.get(number) or f"{_WORDS[number - number % 10]} {_WORDS[number % 10]}"
