"""Copies and twins: texts that hold an item's wording, however formatted and whatever surrounds it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from rubricmill.stages.shared.leaks.items import SELF_CONTAINED, SHORT, BenchmarkItem
from rubricmill.stages.shared.leaks.numbers import agree, digits_in, numbers_in, operators_in
from rubricmill.stages.shared.leaks.text import Stream, normalised
from rubricmill.stages.shared.leaks.windows import WindowIndex

TINY = 7
"""Letters and digits, in bytes. A shorter item is found only as a whole turn."""

_NOT_ALPHANUMERIC = re.compile(r"[\x00-/:-`{-\x7f]+")
_GAP = r"[\x00-/:-`{-\x7f]*"
_SENTENCE_END = re.compile(rf"{_GAP}?(?:$|[?!:\n\"]|\.(?![0-9]))")
_SENTENCE_START = re.compile(r"(?:^|[^\w ]) *\Z")
_ONE_WORD = re.compile(r"\W*[a-z]+\W*")
_SENTENCE_BREAK = re.compile(r"[.?!]\s|\n")
_OPTION_LABEL = re.compile(r"(?:^|\s)\(?[a-d][.):]\s")

_COPY_COLUMNS = {"position": pl.Int64, "view": pl.Int64, "twin": pl.Boolean, "coverage": pl.Float64}


def _skeleton(plain: str) -> str:
    return _NOT_ALPHANUMERIC.sub("", plain)


@dataclass
class View:
    """One text of an item, and the checks that are made on a few candidates in plain Python."""

    number: int
    text: str
    plain: str
    skeleton: str
    """Its letters and digits."""
    short: bool
    options: list[str]
    """Set where the view is a question that means little without them."""

    @cached_property
    def numbers(self) -> list[str]:
        return numbers_in(self.plain)

    @cached_property
    def operators(self) -> list[str]:
        return operators_in(self.plain)

    @cached_property
    def _spelled(self) -> re.Pattern[str]:
        return re.compile(r"(?<![a-z0-9])" + _GAP.join(map(re.escape, self.skeleton)) + r"(?![a-z0-9])")

    @cached_property
    def _inner_operators(self) -> list[str]:
        found = self._spelled.search(self.plain)
        return operators_in(found[0]) if found else []

    def stands_in(self, plain: str) -> bool:
        """Whether a short item is there with its own operators, and is no part of a longer question."""
        return any(
            operators_in(found[0]) in ([], self._inner_operators)
            and (_SENTENCE_END.match(plain, found.end()) or len(self.skeleton.encode()) >= SHORT)
            and (not _ONE_WORD.fullmatch(self.plain) or _SENTENCE_START.search(plain, 0, found.start()))
            for found in self._spelled.finditer(plain)
        )

    def is_altered_in(self, plain: str) -> bool:
        """Whether a text in much the same words replaces a number, or an operator of a bare formula."""
        signs, other_signs = Counter(self.operators), Counter(operators_in(plain))
        if self.short and signs - other_signs and other_signs - signs:
            return True
        ours, theirs = Counter(self.numbers), Counter(numbers_in(plain))
        # "Half" and "third" come and go in a rewording, so only digits can be the number that changed.
        gone, new = (ours - theirs).keys() & digits_in(self.plain), (theirs - ours).keys() & digits_in(plain)
        return bool(gone and new)

    def has_other_options(self, plain: str) -> bool:
        if not self.options or len(_OPTION_LABEL.findall(plain)) < 3:
            return False
        skeleton = _skeleton(plain)
        options = normalised(pl.Series(self.options))
        return 2 * sum(_skeleton(option) in skeleton for option in options) < len(options)


class CopyIndex:
    def __init__(self, views: pl.DataFrame, items: list[BenchmarkItem]) -> None:
        self.views: list[View] = []
        self._by_letters: dict[str, list[View]] = defaultdict(list)
        self._by_skeleton: dict[str, list[View]] = defaultdict(list)
        for number, row in enumerate(views.iter_rows(named=True)):
            letters = len(row["letters"].encode())
            options = items[row["owner"]].choices if row["bare"] and letters < SELF_CONTAINED else []
            view = View(number, row["text"], row["plain"], row["skeleton"], letters < SHORT, options)
            self.views.append(view)
            if row["trimmed"]:
                continue
            self._by_letters[row["letters"]].append(view)
            if view.short:
                self._by_skeleton[row["skeleton"]].append(view)

        wordings = views.filter(~pl.col("trimmed")).unique("letters", keep="first", maintain_order=True)
        is_long = pl.col("letters").str.len_bytes() >= SHORT
        long = wordings.filter(is_long)
        self._long = long["letters"].to_list()
        self._windows = WindowIndex(Stream.of(long["letters"]), long["owner"].to_numpy())
        self._short = wordings.filter(~is_long)["letters"]
        self._searched = [skeleton for skeleton in self._by_skeleton if len(skeleton.encode()) >= TINY]

    def find(self, plain: pl.Series, stream: Stream, threshold: float) -> pl.DataFrame:
        """The best match of each normalised text that has one; a copy is better than a twin."""
        letters = stream.letters()
        found = [*self._long_matches(plain, letters, threshold), *self._short_matches(plain, stream, letters)]
        return (
            pl.DataFrame(found, _COPY_COLUMNS, orient="row")
            .sort("position", "twin", -pl.col("coverage"), "view")
            .unique("position", keep="first", maintain_order=True)
        )

    def _long_matches(
        self, plain: pl.Series, letters: Stream, threshold: float
    ) -> Iterator[tuple[int, int, bool, float]]:
        positions, wordings, shares = self._windows.coverage(letters, threshold)
        pairs = zip(positions.tolist(), plain.gather(positions), wordings, shares.tolist(), strict=True)
        for position, text, wording, share in pairs:
            views = [
                view for view in self._by_letters[self._long[wording]] if not view.has_other_options(text)
            ]
            if views:
                copy = _copy_among(views, text)
                yield position, (copy or views[0]).number, copy is None, share

    def _short_matches(
        self, plain: pl.Series, stream: Stream, letters: Stream
    ) -> Iterator[tuple[int, int, bool, float]]:
        if self._short.is_empty():
            return
        texts = pl.DataFrame(
            {"plain": plain, "letters": letters.texts(), "skeleton": stream.alphanumeric().texts()}
        ).with_row_index()

        if self._searched:
            inside = pl.col("skeleton").str.extract_many(self._searched, overlapping=True)
            holding = texts.select("index", "plain", inside).filter(pl.col("skeleton").list.len() > 0)
            for position, text, skeletons in holding.iter_rows():
                for view in (view for skeleton in set(skeletons) for view in self._by_skeleton[skeleton]):
                    if view.stands_in(text) and not view.has_other_options(text):
                        yield position, view.number, False, 1.0

        worded_alike = texts.filter(pl.col("letters").is_in(self._short.implode()))
        for position, text, wording, skeleton in worded_alike.iter_rows():
            operators = operators_in(text)
            for view in self._by_skeleton.get(skeleton, []):
                if operators in ([], view.operators):
                    yield position, view.number, False, 1.0
            twins = (
                view for view in self._by_letters[wording] if view.numbers and view.operators == operators
            )
            if (
                (twin := next(twins, None))
                and len(twin.numbers) == len(numbers_in(text))
                and (wording or operators)
            ):
                yield position, twin.number, True, 1.0


def _copy_among(views: list[View], plain: str) -> View | None:
    """Of items that differ only in their numbers, the one whose numbers the text has."""
    skeleton = _skeleton(plain)
    for view in views:
        before, found, after = skeleton.partition(view.skeleton)
        if found and not before[-1:].isdigit() and not after[:1].isdigit():
            return view
    numbers = numbers_in(plain)
    return next((view for view in views if agree(view.numbers, numbers) or _only_moved(view, plain)), None)


def _only_moved(view: View, plain: str) -> bool:
    """Whether the numbers are in another order only because their sentences are."""
    ours, theirs = (
        sorted(filter(None, map(numbers_in, _SENTENCE_BREAK.split(text)))) for text in (view.plain, plain)
    )
    return ours == theirs
