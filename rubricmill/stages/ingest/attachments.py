"""Prompts that lean on an image or a file that is not there. The wording rules know English only."""

import re

_VISUAL = r"(?:image|picture|photo(?:graph)?|screenshot|diagram|figure|chart|graph|video|audio|recording)s?"
_FILE = rf"(?:{_VISUAL}|(?:file|document|pdf|spreadsheet|report|paper|resume|cv|slide|csv|dataset)s?)"
_MARKUP = re.compile(
    r"<image(?:[ _]?\d+)?>|\[(?:image|img|attachment)(?:[ _]?\d+)?\]|\\includegraphics"
    r"|!\[[^\]\n]{0,200}\]\((?:http|[^)\s]{1,200}\.(?:png|jpe?g|gif|svg))",
    re.IGNORECASE,
)
_ATTACHED = re.compile(
    rf"\b(?:(?:the|this|these|my|see|find) (?:attached|uploaded) (?:\w+ )?{_FILE}"
    rf"|{_FILE} (?:(?:that )?I(?:'ve| have)? )?(?:attached|uploaded)(?! (?:to|by)\b)"
    rf"|I(?:'ve| have) (?:attached|uploaded) (?:an?|the|my) (?:\w+ )?{_FILE})\b",
    re.IGNORECASE,
)
_POINTED_AT = re.compile(
    rf"\b(?:{_VISUAL} (?:shown |given )?(?:above|below)(?! the\b)|(?:above|following|accompanying) {_VISUAL}"
    rf"|(?:shown|seen|depicted|pictured) in (?:the |this )?{_VISUAL}"
    r"|th(?:is|ese) (?:image|picture|photo|screenshot)s?|in the (?:figure|diagram),)(?!\w)|如图",
    re.IGNORECASE,
)
# The prompt draws it, or lays it out as a table or a block.
_DRAWN = re.compile(r"\[asy\]|\\begin\{(?:tikzpicture|tabular|array)|<svg|```|^\s*\|.*\|\s*$", re.MULTILINE)
_PASTED_CHARACTERS = 400


def missing_attachment(text: str) -> str | None:
    """The words that point at it, if there are any."""
    if _DRAWN.search(text):
        return None
    if markup := _MARKUP.search(text):
        return markup[0]
    found = _ATTACHED.search(text) or _POINTED_AT.search(text)
    if found is None:
        return None
    # What is said to be attached is often pasted, or described, on the lines that follow.
    pasted = text[found.end() :].partition("\n")[2]
    return None if len(pasted) > _PASTED_CHARACTERS else found[0]
