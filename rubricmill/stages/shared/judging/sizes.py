"""Typical sizes in tokens, for estimates made before any response exists."""

from rubricmill.runner.stage import Row

RESPONSE_TOKENS = 400
RUBRIC_TOKENS = 250
CHARACTERS_A_TOKEN = 4


def text_tokens(text: str) -> int:
    return len(text) // CHARACTERS_A_TOKEN


def prompt_tokens(row: Row) -> int:
    prompt = (row.tables.get("routed_prompts") or row.tables["unique_prompts"])[0]
    return sum(text_tokens(message["content"]) for message in prompt.get("rendered") or prompt["messages"])
