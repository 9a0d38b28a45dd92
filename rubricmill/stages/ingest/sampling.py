"""Which records are read at all: a source's sample, and a preview's limit."""

import heapq
from collections.abc import Iterable, Iterator, Sequence

from rubricmill.core.hashing import unit_interval
from rubricmill.stages.shared.sources import Skipped
from rubricmill.stages.shared.sources.shapes.layout import Draft


def _draw(seed: int, draft: Draft) -> float:
    """The prompt alone decides its draw, so other rows cannot move it, and its pairs stay together."""
    return unit_interval("sample", seed, draft["id"])


def share_for(count: int, drafts: Iterable[Draft | Skipped], seed: int) -> float:
    """The highest draw that is among those of `count` different prompts."""
    lowest: list[float] = []
    held: set[float] = set()
    for draft in drafts:
        if not isinstance(draft, Skipped) and (draw := _draw(seed, draft)) not in held:
            held.add(draw)
            heapq.heappush(lowest, -draw)
            if len(lowest) > count:
                held.remove(-heapq.heappop(lowest))
    return -lowest[0] if lowest else 1.0


def sampled(drafts: Iterable[Draft | Skipped], share: float, seed: int) -> Iterator[Draft | Skipped]:
    for draft in drafts:
        if isinstance(draft, Skipped) or _draw(seed, draft) <= share:
            yield draft
        else:
            yield Skipped(draft["source_row"], "not_sampled", "outside the source's `sample`", draft["id"])


def spread(limit: int, sizes: Sequence[int]) -> list[int]:
    """Equal shares of the limit; what a small source cannot use goes to the others."""
    shares = [0] * len(sizes)
    order = sorted(range(len(sizes)), key=lambda index: (sizes[index], -index))
    for done, index in enumerate(order):
        shares[index] = min(sizes[index], (limit - sum(shares)) // (len(sizes) - done))
    return shares
