"""What is left of a response once its thinking is taken out."""

import re

from rubricmill.core.text import well_formed

# A tag between quotation marks or backticks is being spoken of, not used.
_TAG = re.compile(
    r"""(?P<quote>[`"'])</?think(?:ing)?>(?P=quote)|<think(?:ing)?>|\[THINK\]"""
    r"|</think(?:ing)?>|\[/THINK\]"
)
# gpt-oss writes in channels. Decoding that skips special tokens leaves their names glued to the text.
_CHANNEL = re.compile(r"\s*(?:<\|start\|>assistant)?<\|channel\|>")
_FINAL_CHANNEL = re.compile(r"<\|channel\|>final(?: ?<\|constrain\|> ?\w+)?<\|message\|>")
_CHANNEL_END = re.compile(r"<\|(?:return|end)\|>\s*\Z")
_BARE_ANALYSIS = re.compile(r"\s*(?:assistant)?analysis(?P<sentence>[A-Z][a-z'’]*[,:]? [\w$\\\"])?")


def visible_text(response: str, thinking: bool = False) -> str:
    """The text that a reader would see, or "" if a think block never closes.

    A chat template may open the block itself, so a first closing tag ends one in any case, and with
    `thinking` a response must have it.
    """
    response = well_formed(response)
    if (final := _final_channel(response)) is not None:
        response, thinking = final, False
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


def _final_channel(response: str) -> str | None:
    """None if the response is not in channels, and "" if it never reaches the final one."""
    if _CHANNEL.match(response):
        final = _FINAL_CHANNEL.search(response)
        return _CHANNEL_END.sub("", response[final.end() :]) if final else ""
    if opening := _BARE_ANALYSIS.match(response):
        _, reached, text = response.partition("assistantfinal")
        if reached or opening["sentence"]:
            return text
    return None
