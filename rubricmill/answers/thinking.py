"""What is left of a response once its thinking is taken out."""

import re

# A tag between quotation marks or backticks is being spoken of, not used.
_TAG = re.compile(
    r"""(?P<quote>[`"'])</?think(?:ing)?>(?P=quote)|<think(?:ing)?>|\[THINK\]"""
    r"|</think(?:ing)?>|\[/THINK\]"
)
_SURROGATE = re.compile("[\ud800-\udfff]")


def visible_text(response: str, thinking: bool = False) -> str:
    """The text that a reader would see, or "" if a think block never closes.

    A chat template may open the block itself, so a first closing tag ends one in any case, and with
    `thinking` a response must have it.
    """
    response = _SURROGATE.sub("\ufffd", response)
    kept: list[str] = []
    start, inside, closed = 0, thinking, False
    for tag in _TAG.finditer(response):
        if tag["quote"] and not inside:
            continue
        if "/" not in tag[0]:
            if not inside and closed:
                kept.append(response[start : tag.start()])
            inside = True
        elif inside or not closed:
            start, inside, closed = tag.end(), False, True
    if inside:
        return ""
    text = "".join([*kept, response[start:]])
    # Leading spaces stay, since they may be the indentation of code.
    return text.lstrip("\r\n") if closed else text
