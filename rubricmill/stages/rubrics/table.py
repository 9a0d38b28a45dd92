"""The table of verdicts: criteria against responses and junk."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean, median

from rubricmill.core.records import Criterion
from rubricmill.stages.shared.judging.grading import EXTENT

JUNK = "junk:"
PADDED = "padded:"


@dataclass
class VerdictTable:
    responses: Sequence[str]
    """Keys. The table also has a column for each kind of junk, whose name starts with `JUNK`."""
    junk: Sequence[str]
    looks: dict[tuple[str, str], list[str]] = field(default_factory=lambda: defaultdict(list))
    """For a criterion's text and a column, the verdict of each time that it was graded."""

    def add(self, column: str, criteria: Iterable[Criterion], verdicts: Iterable[str]) -> None:
        for criterion, verdict in zip(criteria, verdicts, strict=True):
            self.looks[criterion.text, column].append(verdict)

    def verdicts(self, criterion: Criterion, column: str) -> list[str]:
        return self.looks[criterion.text, column]

    def credits(self, criterion: Criterion, column: str) -> list[float]:
        """For each look that decided it, how far the response did well: 1 is a pitfall avoided.

        A third look settles a dispute: both of the first two then count as the middle one of the three.
        """
        extents = [EXTENT[verdict] for verdict in self.verdicts(criterion, column) if verdict in EXTENT]
        extents = [median(extents)] * 2 if len(extents) > 2 else extents
        return [1 - extent for extent in extents] if criterion.kind == "pitfall" else extents

    def disputed(self, criterion: Criterion, column: str) -> bool:
        """Whether a second look reversed the first."""
        return set(self.verdicts(criterion, column)[:2]) == {"met", "not_met"}

    def row(self, criterion: Criterion) -> dict[str, float]:
        """The mean credit of each response on which the judge could decide."""
        return {key: fmean(credits) for key in self.responses if (credits := self.credits(criterion, key))}
