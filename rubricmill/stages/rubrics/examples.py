"""The responses of one prompt, divided into those that shape its rubric and those that certify it."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import combinations

from rubricmill.core.hashing import digest
from rubricmill.stages.rubrics.records import Contrast, RubricResponse

SHOWN_TO_WRITER = 3
_ORIGINS_BEST_FIRST = ("user", "reference", "teacher", "given", "rollouts")


@dataclass(frozen=True)
class Examples:
    responses: Sequence[RubricResponse]
    pairs: Sequence[Contrast]

    def only(self, *uses: str) -> "Examples":
        """The responses with these uses, and the pairs among them."""
        responses = [response for response in self.responses if response.use in uses]
        return Examples(responses, _among(self.pairs, {response.key for response in responses}))

    @property
    def practice(self) -> "Examples":
        """All that the writer and the filter may see."""
        return self.only("write", "filter")

    @property
    def held_out(self) -> "Examples":
        return self.only("held_out")

    @property
    def texts(self) -> dict[str, str]:
        return {response.key: response.text for response in self.responses}


def divide(
    responses: Sequence[RubricResponse],
    pairs: Sequence[Contrast],
    most_seen: int,
    known: Collection[str] = (),
) -> Examples:
    """Give the writer the best kind of contrast there is, and leave pairs on both sides where that can be.

    Of the user's labels, only that two responses differ is looked at, never which is the better.
    Responses that are `known` to the writer in another way are never held out.
    """
    if not pairs:
        return Examples(responses[:most_seen], [])
    best_origin = min((pair.origin for pair in pairs), key=_ORIGINS_BEST_FIRST.index)
    # Hash order, so that neither the order of a file nor that of the labels says who is held out.
    keys = sorted((response.key for response in responses), key=lambda key: digest([pairs[0].id, key]))

    judged = [pair for pair in pairs if pair.origin != "user"]
    standing = Counter(pair.better for pair in judged)
    standing.subtract(pair.worse for pair in judged)

    def reach(some: Collection[str]) -> int:
        """A criterion shows which way it leans only among responses that run from poor to good."""
        return max((standing[key] for key in some), default=0) - min(
            (standing[key] for key in some), default=0
        )

    def has_best(seen: Sequence[Contrast]) -> bool:
        return any(pair.origin == best_origin for pair in seen)

    def merit(chosen: tuple[str, ...]) -> tuple[int, ...]:
        rest = set(keys) - set(chosen)
        seen, unseen = _among(pairs, set(chosen)), _among(pairs, rest)
        by_user = sum(pair.origin == "user" for pair in unseen)
        spread = min(reach(chosen), reach(rest))
        return (
            rest.isdisjoint(known),
            has_best(seen),
            by_user,
            bool(unseen),
            spread,
            min(len(seen), len(unseen)),
            len(seen) + len(unseen),
        )

    def teaches(chosen: tuple[str, ...]) -> tuple[int, ...]:
        shown = _among(pairs, set(chosen))
        return set(known) <= set(chosen), has_best(shown), len(shown), reach(chosen)

    practice = max(combinations(keys, max(2, min(most_seen, len(keys) // 2))), key=merit)
    shown = max(combinations(practice, min(SHOWN_TO_WRITER, len(practice))), key=teaches)
    unseen_pairs = _among(pairs, set(keys) - set(practice))
    uses = (
        {key: "held_out" for pair in unseen_pairs for key in (pair.better, pair.worse)}
        | dict.fromkeys(practice, "filter")
        | dict.fromkeys(shown, "write")
    )
    by_key = {response.key: response for response in responses}
    used = [by_key[key].model_copy(update={"use": uses[key]}) for key in keys if key in uses]
    return Examples(used, _among(pairs, set(uses)))


def _among(pairs: Sequence[Contrast], keys: set[str]) -> list[Contrast]:
    return [pair for pair in pairs if pair.better in keys and pair.worse in keys]
