"""The user's labels and ratings, as pairs that do not contradict each other."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import combinations

import polars as pl

from rubricmill.core.records import Preference, Prompt, Response, response_key

Keys = tuple[str, str]

_RATINGS = pl.col("responses").list.eval(pl.element().struct.field("rating").drop_nulls())
HAS_LABELS = (pl.col("preferences").list.len() > 0) | (_RATINGS.list.n_unique() > 1)


@dataclass(frozen=True)
class Labels:
    texts: dict[str, str]
    """The responses that came with the prompt and are not blank, by key."""
    pairs: list[Keys]
    """Better, then worse."""
    labelled: set[frozenset[str]]
    """Every pair on which the user has spoken, ties and contradictions included."""
    unusable: str | None
    """Why no pair is left, where the labels are at fault."""

    @property
    def first_pair(self) -> list[str]:
        """The better text, then the worse."""
        return [self.texts[key] for key in self.pairs[0]]


def given_responses(prompt: Prompt) -> list[Response]:
    """The responses that came with a prompt, its reference first."""
    given = [
        Response(id=prompt.id, key=response_key(each.text), origin="given", text=each.text, model=each.model)
        for each in prompt.responses
    ]
    if not prompt.reference:
        return given
    return [
        Response(id=prompt.id, key=response_key(prompt.reference), origin="reference", text=prompt.reference),
        *given,
    ]


def labels_of(prompt: Prompt) -> Labels:
    texts = {response.key: response.text for response in given_responses(prompt) if response.text.strip()}
    votes: dict[frozenset[str], Counter[Keys | None]] = defaultdict(Counter)
    identical = False
    for label in _stated_and_rated(prompt):
        if label.better not in texts or label.worse not in texts:
            continue
        if texts[label.better].split() == texts[label.worse].split():
            identical = identical or not label.tie
            continue
        votes[frozenset((label.better, label.worse))][None if label.tie else (label.better, label.worse)] += 1

    decided, split = [], False
    for counts in votes.values():
        (first, most), *others = counts.most_common()
        if others and others[0][1] == most:
            split = split or sum(vote is not None for vote in counts) == 2
        elif first is not None:
            decided.append(first)
    pairs = sorted(pair for pair in decided if not _reaches(decided, pair[1], pair[0]))

    unusable = None
    if not pairs and (split or decided):
        unusable = "the labels contradict each other"
    elif not pairs and identical:
        unusable = "the preferred and the rejected response are identical"
    return Labels(texts, pairs, set(votes), unusable)


def _stated_and_rated(prompt: Prompt) -> list[Preference]:
    """Ratings speak only for pairs that have no label."""
    stated = {frozenset((label.better, label.worse)) for label in prompt.preferences}
    rated = [(r.rating, response_key(r.text)) for r in prompt.responses if r.rating is not None]
    return prompt.preferences + [
        Preference(better=better, worse=worse, tie=high == low)
        for (high, better), (low, worse) in combinations(sorted(rated, reverse=True), 2)
        if frozenset((better, worse)) not in stated
    ]


def _reaches(pairs: list[Keys], start: str, goal: str) -> bool:
    """Whether a chain of preferences leads down from `start` to `goal`."""
    found, front = {start}, {start}
    while front := {worse for better, worse in pairs if better in front} - found:
        found |= front
    return goal in found
