"""The formulas, numbers and words of many texts at once, read alike in LaTeX, Unicode and plain text."""

from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rubricmill.stages.shared.leaks.concepts import CONCEPTS
from rubricmill.stages.shared.leaks.numbers import IMPLIED_NUMBERS
from rubricmill.stages.shared.leaks.sets import Members
from rubricmill.stages.shared.leaks.stems import STOP_WORDS, inside_a_count, small_values
from rubricmill.stages.shared.leaks.text import END, MASKS, Ints, Keys, Stream, WordTable, hashed, head_of

Mask = NDArray[np.bool_]

MOST_CHARACTERS = 3000

_LETTER, _DIGIT, _WIDE, _SIGN = 1, 2, 3, 4
_OPERATORS, _MARKS = b"-+^<>=|!", b"(){}[],/$"
_KINDS = {
    _LETTER: range(97, 123),
    _DIGIT: range(48, 58),
    _WIDE: range(128, END),
    _SIGN: [*_OPERATORS, *_MARKS, END],
}
_CLASSES = bytes(next((kind for kind in _KINDS if byte in _KINDS[kind]), 0) for byte in range(256))

_FUNCTIONS = "sqrt sin cos tan sec csc cot arcsin arccos arctan log ln gcd lcm binom lfloor lceil overline"
_VARIABLES = "alpha beta gamma delta theta lambda omega phi α β γ δ θ λ ω φ ρ ψ μ τ"
_UNSEEN = "frac cdot times div circ begin end pmatrix align dots cdots ldots dotsb bold rfloor rceil"
_WORD, _SILENT, _VARIABLE = 0, 1, head_of("x")
_SYMBOLS = WordTable(
    {
        **{name: head_of(name) for name in [*_FUNCTIONS.split(), *_OPERATORS.decode()]},
        **dict.fromkeys([*"abcdefghijklmnopqrstuvwxyz", *_VARIABLES.split()], _VARIABLE),
        **dict.fromkeys([*_UNSEEN.split(), *_MARKS.decode()], _SILENT),
        **dict.fromkeys(["pi", "π"], head_of("pi")),
        **dict.fromkeys(["le", "leq"], head_of("<")),
        **dict.fromkeys(["ge", "geq"], head_of(">")),
        "equiv": head_of("="),
    },
    _WORD,
)
_TAKES_ARGUMENT = [head_of(name) for name in [*_FUNCTIONS.split(), "^"]]
_JOINS_TERMS = [head_of(sign) for sign in "-+<>=|"]
_NUMBERS = WordTable({word: head_of(digits) for word, digits in IMPLIED_NUMBERS.items()}, 0)
_SPELLED = np.array([head_of(str(value)) for value in range(100)], np.uint64)
_STOPS = WordTable(dict.fromkeys(STOP_WORDS, 1), 0)
_CONCEPTS = WordTable({word: 1 + n for n, words in enumerate(CONCEPTS) for word in words}, 0)


def _among(values: NDArray[np.uint8], allowed: bytes) -> Mask:
    table = np.zeros(256, bool)
    table[list(allowed)] = True
    return table.take(values)


class Notation:
    def __init__(self, plain: pl.Series) -> None:
        cut = plain.str.head(MOST_CHARACTERS).str.replace_all(r"frac ?([0-9])([0-9])", "frac $1 $2")
        stream = Stream.of(cut)
        self.count, self._bytes = len(plain), np.frombuffer(stream.data + b"   ", np.uint8)
        classes = np.frombuffer(b"\0" + stream.data.translate(_CLASSES) + b"\0", np.uint8).copy()
        points = np.flatnonzero(stream.array == ord(".")) + 1
        classes[points[(classes[points - 1] == _DIGIT) & (classes[points + 1] == _DIGIT)]] = _DIGIT
        edges = np.flatnonzero((classes[1:] != classes[:-1]) | (classes[1:] == _SIGN))
        runs = np.flatnonzero(classes[1:].take(edges) > 0)
        self._starts, self._ends = edges.take(runs), edges.take(runs + 1)
        self._lengths = self._ends - self._starts
        self._kinds = classes[1:].take(self._starts)
        self._heads = stream.heads(self._starts, self._lengths)
        self._in_words = _NUMBERS.values(self._heads, self._lengths)
        is_end = self._heads == END
        self._texts = np.cumsum(is_end) - is_end

    def _members(self, keys: Keys) -> Members:
        return Members(self.count, self._texts, keys)

    def _are_products(self, places: Ints) -> Mask:
        """Whether two or three letters are variables that are multiplied, as in `3xy` or `ab + 1`."""
        starts, ends = self._starts[places], self._ends[places]
        earlier, previous, following, later, last = (
            self._bytes[at] for at in (starts - 2, starts - 1, ends, ends + 1, ends + 2)
        )
        spaced = (following == 32) & _among(later, b"-+=") & (last == 32)
        inside = _among(previous, b"0123456789+=^({$") & (_among(following, b"-+=^)}$") | spaced)
        after_sign = (previous == 32) & _among(earlier, b"-+=")
        before_sign = _among(np.where(following == 32, later, following), b"+=^")
        are_products: Mask = inside | after_sign | before_sign
        return are_products

    @cached_property
    def _formulas(self) -> tuple[Members, Mask, Ints, Ints]:
        """Each symbol, whether it is a number, and the formula and the term that it is in.

        Any variable is `x`. A word ends a formula; a sum's sign or a bracket ends a term.
        """
        is_number = self._kinds == _DIGIT
        symbols = np.where(is_number, self._heads, _SYMBOLS.values(self._heads, self._lengths))
        short = np.flatnonzero((symbols == _WORD) & (self._kinds == _LETTER) & (self._lengths <= 3))
        products = short[self._are_products(short)]
        symbols[products] = _VARIABLE
        repeats = (symbols > _SILENT).astype(np.int64)
        repeats[products] = self._lengths[products]

        joins = np.isin(symbols, _JOINS_TERMS)
        ends_term = (symbols == _WORD) | (symbols == _SILENT) & ~np.isin(np.roll(symbols, 1), _TAKES_ARGUMENT)
        places = np.repeat(np.arange(len(symbols)), repeats)
        formulas = np.cumsum(symbols == _WORD)
        terms = np.cumsum(ends_term | joins | np.roll(joins, 1), dtype=np.int64)
        return self._members(symbols).where(places), is_number[places], formulas[places], terms[places]

    def shapes(self) -> list[list[str]]:
        """For each text its formulas, with a character for each symbol and one for all numbers."""
        symbols, is_number, formulas, _ = self._formulas
        shapes = Members(formulas.max(initial=0) + 1, formulas, symbols.keys * ~is_number).strings()
        found: list[list[str]] = [[] for _ in range(self.count)]
        for formula, text in dict(zip(formulas.tolist(), symbols.texts.tolist(), strict=True)).items():
            found[text] += [shapes[formula]] * (len(shapes[formula]) > 2)
        return found

    def signs(self) -> Members:
        """Runs of three and of five symbols."""
        symbols, _, formulas, _ = self._formulas
        keys, runs = symbols.keys, []
        for back in range(1, 5):
            keys = hashed(keys[:-1], symbols.keys[back:])
            if back % 2 == 0:
                runs.append(
                    Members(self.count, symbols.texts[back:], keys).where(formulas[back:] == formulas[:-back])
                )
        return runs[0] + runs[1]

    def terms(self) -> Members:
        """What stays whole when a formula is rearranged: `3x^2`, `sqrt 5`."""
        symbols, _, _, terms = self._formulas
        firsts = np.flatnonzero(np.diff(terms, prepend=-1))
        keys = np.add.reduceat(hashed(symbols.keys, symbols.keys), firsts) if len(firsts) else symbols.keys
        return Members(self.count, symbols.texts[firsts], keys).where(np.diff(firsts, append=len(terms)) > 1)

    def digits(self) -> Members:
        return self._members(self._heads).where(self._kinds == _DIGIT)

    @cached_property
    def numbers(self) -> Members:
        """In digits, in words or implied by a word, and without the inner numbers of a count."""
        in_words = self._in_words.copy()
        values = small_values().take(np.minimum(in_words, 2**16 - 1).view(np.int64))
        tens = np.flatnonzero((values >= 20) & (values % 10 == 0))
        units = tens + 1 + (self._heads[tens + 1] == ord("-"))
        joined = (values[units] >= 1) & (values[units] <= 9) & (self._starts[units] == self._ends[tens] + 1)
        tens, units = tens[joined], units[joined]
        in_words[tens], in_words[units] = _SPELLED[values[tens] + values[units]], 0
        keys = np.where(self._kinds == _DIGIT, self._heads, in_words)
        numbers = self._members(keys).where(keys > 0)
        inner = inside_a_count(numbers.keys, numbers.offsets)
        return numbers.where(np.delete(np.arange(len(numbers.keys)), inner)).firsts()

    def figures(self) -> Members:
        """Keys for a number's unlikely digits: four for 1997, one for 500 and none for 7."""
        numbers = self.numbers
        digits = numbers.keys.astype("<u8").view(np.uint8).reshape(-1, 8)
        significant = (digits > ord("0")).sum(axis=1) + (digits[:, 1] > 0)
        places, nth = np.nonzero(np.arange(1, 5) < significant[:, None])
        return Members(self.count, numbers.texts[places], hashed(numbers.keys[places], nth.astype(np.uint64)))

    def words(self) -> Members:
        """The first five bytes of each that is no stop word."""
        is_word = (self._kinds != _DIGIT) & (self._lengths >= 3)
        is_word &= _STOPS.values(self._heads, self._lengths) == 0
        return self._members(self._heads & MASKS[5]).where(is_word)

    @cached_property
    def wording(self) -> Members:
        """Every word in its order, stop words too, with one key for all numbers."""
        is_number = (self._kinds == _DIGIT) | (self._in_words > 0)
        return self._members(self._heads * ~is_number).where(self._kinds != _SIGN)

    def phrases(self) -> Members:
        """Runs of three words of the `wording`, which a twin keeps between its new names and numbers."""
        texts, keys = self.wording.texts, self.wording.keys
        runs = hashed(hashed(keys[:-2], keys[1:-1]), keys[2:])
        return Members(self.count, texts[2:], runs).where(texts[2:] == texts[:-2])

    def concepts(self) -> Members:
        concepts = _CONCEPTS.values(self._heads, self._lengths)
        return self._members(concepts).where(concepts > 0)
