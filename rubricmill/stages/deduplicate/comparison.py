"""Whether two conversations are copies: every difference between them must be one that means nothing."""

import re
from dataclasses import dataclass, field
from itertools import product

from rapidfuzz.distance import Levenshtein

from rubricmill.stages.deduplicate import courtesy
from rubricmill.stages.deduplicate.layout import Aligned, case_is_style, spacing_is_style
from rubricmill.stages.deduplicate.pool import Conversation
from rubricmill.stages.deduplicate.typos import typo_between
from rubricmill.stages.deduplicate.wording import UNSPACED, Wording, folded

_MOST_TYPOS = 3
_MOST_CHANGED_TOKENS = 16
_EDGE = 40
_SOFT_MARKS = frozenset(".,?!;:、")
_ABOUT_PUNCTUATION = re.compile(
    r"punctuat|grammat?|proofread|\bcommas? (?:in|is|are|go)|标点|句読点", re.IGNORECASE
)
# In such a prompt a closing "Thank you" may belong to the text to work on.
_ABOUT_ITS_OWN_TEXT = re.compile(
    r"translat|repeat (?:after|this|the following)|how many words|翻译|翻訳|แปล", re.IGNORECASE
)
_AWAITS_TEXT = re.compile(r"(?::|\b(?:say|says|said|word|phrase|to|with|of|is|mean|write))$", re.IGNORECASE)


@dataclass
class Likeness:
    """How a copy differs from the conversation that it was compared with."""

    changes: list[str] = field(default_factory=list)
    typos: int = 0
    restores: bool = False
    """The copy may have what the other lost: a spelling, capitals, line breaks."""

    def note(self, change: str) -> None:
        if change not in self.changes:
            self.changes.append(change)


def likeness(known: Conversation, copy: Conversation) -> Likeness | None:
    """None where the two may be different prompts."""
    if [role for role, _ in known] != [role for role, _ in copy]:
        return None
    found = Likeness()
    for (role, one), (_, other) in zip(known, copy, strict=True):
        if one == other:
            continue
        one, other = folded(one), folded(other)
        if one == other:
            found.note("spacing or typography")
            continue
        if role == "user":
            bare = _without_closings(*_without_openings(one, other))
            if bare != (one, other):
                found.note("greeting")
            one, other = bare
        if one != other and not _same_wording(Wording(one), Wording(other), found):
            return None
    return found


def _without_openings(one: str, other: str) -> tuple[str, str]:
    """Cut as little politeness as makes the two begin most alike."""
    start, other_start = min(
        product(courtesy.openings(one), courtesy.openings(other)),
        key=lambda cuts: _apart(one[cuts[0] :][: 2 * _EDGE], other[cuts[1] :][: 2 * _EDGE], slice(_EDGE)),
    )
    greetings = one[:start].rstrip(), other[:other_start].rstrip()
    if all(greetings):
        # "Hello in French?" and "Thanks in French?" are two prompts, as are letters to John and to Mary.
        runs_on = any(greeting[-1].isalpha() for greeting in greetings)
        is_subject = len(one) < 2 * _EDGE and (
            runs_on or _ABOUT_ITS_OWN_TEXT.search(one) or "language" in one
        )
        if is_subject or any(map(courtesy.names_someone, greetings)):
            return one, other
    return one[start:], other[other_start:]


def _without_closings(one: str, other: str) -> tuple[str, str]:
    """Likewise at the end, unless what would be cut may be the text to work on."""
    if one[-_EDGE:].lower() == other[-_EDGE:].lower() or _ABOUT_ITS_OWN_TEXT.search(one):
        return one, other
    last = slice(-_EDGE, None)
    end, other_end = min(
        product(courtesy.closings(one), courtesy.closings(other)),
        key=lambda cuts: _apart(one[: cuts[0]][-2 * _EDGE :], other[: cuts[1]][-2 * _EDGE :], last),
    )
    rest, other_rest = (text.rstrip("¡¿—").rstrip() for text in (one[:end], other[:other_end]))
    is_short = len(rest) < 2 * _EDGE
    if end < len(one) and other_end < len(other):
        # "Reply to this message. Hello!" and "Reply to this message. Thanks!" are two prompts.
        is_whole = rest.endswith("?") and not is_short
    else:
        is_whole = not (is_short and _AWAITS_TEXT.search(rest))
    return (rest, other_rest) if is_whole else (one, other)


def _apart(one: str, other: str, edge: slice) -> int:
    return Levenshtein.distance("".join(one.lower().split())[edge], "".join(other.lower().split())[edge])


def _same_wording(one: Wording, other: Wording, found: Likeness) -> bool:
    apart = Levenshtein.distance(one.lowered, other.lowered, score_cutoff=_MOST_CHANGED_TOKENS)
    if apart > _MOST_CHANGED_TOKENS:
        return False
    aligned: Aligned = []
    for here, there in _changes(one, other, aligned):
        if _only_punctuation(one, here) and _only_punctuation(other, there):
            found.note("punctuation")
            found.restores |= bool(there)
        elif found.typos < _MOST_TYPOS and (typo := typo_between(one, here, other, there)):
            found.note(f"typo ({typo.known} / {typo.copy})")
            found.typos += 1
            found.restores |= not typo.copy_is_wrong
        else:
            return False

    recased = [(here, there) for here, there in aligned if one.tokens[here] != other.tokens[there]]
    if recased:
        if not case_is_style(one, other, recased):
            return False
        found.note("case")
        found.restores |= not (other.text.islower() or other.text.isupper())
    respaced = [
        (here, there) for here, there in aligned if here and there and one.gaps[here] != other.gaps[there]
    ]
    if respaced:
        if not spacing_is_style(one, other, respaced, aligned):
            return False
        found.note("spacing")
        found.restores |= other.text.count("\n") > one.text.count("\n")
    return True


def _changes(one: Wording, other: Wording, aligned: Aligned) -> list[tuple[range, range]]:
    """The runs of tokens that differ. The tokens that agree are added to `aligned`."""
    changes: list[tuple[range, range]] = []
    here = there = 0
    for block in Levenshtein.editops(one.lowered, other.lowered, score_hint=4).as_matching_blocks():
        # Two swapped characters may show as one moved past the other.
        moved = block.size == 1 and block.a - here + block.b - there == 1
        if moved and one.lowered[here : here + 2] == other.lowered[there : there + 2][::-1]:
            continue
        if block.a > here or block.b > there:
            changes.append((range(here, block.a), range(there, block.b)))
        here, there = block.a + block.size, block.b + block.size
        aligned += zip(range(block.a, here), range(block.b, there), strict=True)
    return changes


def _only_punctuation(wording: Wording, tokens: range) -> bool:
    """True of marks that close a clause of prose; not of the "!" in "5!", nor of the "," in "1, 2"."""
    if not tokens:
        return True
    marks, before = wording.tokens[tokens.start : tokens.stop], wording.before(tokens.start)
    if not _SOFT_MARKS.issuperset(marks) or _ABOUT_PUNCTUATION.search(wording.text):
        return False
    if any(wording.setting(token) != "prose" for token in tokens):
        return False
    if tokens.stop == len(wording.tokens) and marks in (["."], ["?"], [","]):
        return True
    closes = tokens.stop == len(wording.tokens) or bool(wording.gaps[tokens.stop])
    return bool(UNSPACED.fullmatch(before)) or (before.isalpha() and len(before) > 1 and closes)
