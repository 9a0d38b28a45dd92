"""Reading one file as a source would, without a build."""

import json

from rubricmill.core.records import Prompt
from rubricmill.recipe.sources import Location
from rubricmill.stages.shared.sources import Skipped, read_prompts
from rubricmill.stages.shared.sources.local import LocalFile


def outcomes(path, content=None, **settings):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return list(read_prompts(LocalFile(path.name, Location(path=path.name, **settings), path), "test"))


def pairs(path, content=None, **settings):
    """(prompt, answer) for each prompt, and the reason for each other record."""
    return [
        row.reason if isinstance(row, Skipped) else (row.messages[-1].content, row.answer)
        for row in outcomes(path, content, **settings)
    ]


def shaped(folder, records, **settings):
    return outcomes(folder / "rows.jsonl", "".join(json.dumps(row) + "\n" for row in records), **settings)


def prompt_from(folder, record, **settings):
    (prompt,) = shaped(folder, [record], **settings)
    assert isinstance(prompt, Prompt), prompt
    return prompt


def turns(prompt):
    return [(message.role, message.content) for message in prompt.messages]
