"""Which words a leak shares with its benchmark item, for showing the two side by side."""

import difflib
import re

Pieces = list[tuple[str, bool]]
_SHOWN = 1500
# Scripts without spaces are compared character by character.
_TOKEN = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]|\w+")


def side_by_side(prompt: str, item: str) -> tuple[Pieces, Pieces]:
    """Each text as pieces of (text, shared). A long prompt is cut to the part around the longest match."""
    tokens = [list(_TOKEN.finditer(text)) for text in (prompt, item)]
    words = [[token[0].casefold() for token in side] for side in tokens]
    blocks = difflib.SequenceMatcher(
        None, words[0], words[1], autojunk=len(words[0]) > 500
    ).get_matching_blocks()
    runs = [block for block in blocks if block.size > 1 or (block.size and len(words[0][block.a]) > 3)]
    spans = [
        [(side[run[n]].start(), side[run[n] + run.size - 1].end()) for run in runs]
        for n, side in enumerate(tokens)
    ]
    longest, _ = max(spans[0], key=lambda span: span[1] - span[0], default=(0, 0))
    start = max(min(longest - _SHOWN // 3, len(prompt) - _SHOWN), 0)
    return _pieces(prompt, spans[0], start), _pieces(item, spans[1], 0)


def _pieces(text: str, shared: list[tuple[int, int]], start: int) -> Pieces:
    end = min(start + _SHOWN, len(text))
    pieces, at = [("…" if start else "", False)], start
    for low, high in shared:
        low, high = max(low, at), min(high, end)
        if low < high:
            pieces += [(text[at:low], False), (text[low:high], True)]
            at = high
    return [*pieces, (text[at:end] + ("…" if end < len(text) else ""), False)]
