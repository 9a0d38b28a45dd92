"""The text that a prompt and an item share, for people to read."""

import re

from rapidfuzz.distance import LCSseq

from rubricmill.core.text import clipped

LONGEST = 300
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")


def shared_text(passage: str, item: str) -> str:
    """The runs of words that both have in the same order, as the item writes them."""
    words = list(_WORD.finditer(item))
    ours, theirs = _WORD.findall(passage.lower()), [word[0].lower() for word in words]
    blocks = LCSseq.editops(theirs, ours).as_matching_blocks()
    runs = (
        item[words[block.a].start() : words[block.a + block.size - 1].end()] for block in blocks if block.size
    )
    return clipped(" … ".join(runs), LONGEST)
