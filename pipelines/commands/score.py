"""`rubricmill score`."""

from pathlib import Path
from typing import Annotated

import typer

from pipelines.commands.terminal import progress_bars, say


def score(
    dataset: Annotated[Path, typer.Argument(help="The dataset folder of a build.", show_default=False)],
    responses: Annotated[
        Path,
        typer.Argument(help="A file of rows with `response`, and `id` or `prompt`.", show_default=False),
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Where the scores go. By default, beside the responses."),
    ] = None,
    judge_base_url: Annotated[str | None, typer.Option(help="In place of RUBRICMILL_JUDGE_BASE_URL.")] = None,
    judge_model: Annotated[str | None, typer.Option(help="In place of RUBRICMILL_JUDGE_MODEL.")] = None,
) -> None:
    """Score a file of responses with a dataset's own reward."""
    import asyncio
    import json
    from collections import Counter
    from statistics import fmean

    from rubricmill.core.errors import InputError, RunError
    from rubricmill.core.files import write_text
    from rubricmill.workbench.response_file import score_file

    output = output or responses.with_name(f"{responses.name.partition('.')[0]}.scores.jsonl")
    if output.resolve() == responses.resolve() or output.is_dir():
        raise InputError(f"The scores would replace {output}. Name another file with --output.")
    # These are not a policy's rollouts, and must not reach the log that steers the next build.
    keywords = {"judge_base_url": judge_base_url, "judge_model": judge_model, "log_dir": False}
    with progress_bars() as advance:
        results = asyncio.run(
            score_file(dataset, responses, keywords, lambda *count: advance("score", *count))
        )
    write_text(output, "".join(json.dumps(result, ensure_ascii=False) + "\n" for result in results))

    scored = [result for result in results if result["score"] is not None]
    say(f"Scored {len(scored):,} of {len(results):,} responses into {output}.")
    if scored:
        say(f"Mean score: {fmean(result['score'] for result in scored):.3f}")
    if decided := [result["correct"] for result in scored if result["correct"] is not None]:
        say(f"Correct: {sum(decided):,} of the {len(decided):,} that code decides")
    for error, count in Counter(result["error"] for result in results if "error" in result).most_common(5):
        say(f"No score for {count:,}: {error}", "yellow")
    # A build drops prompts, so responses to prompts that it lacks are expected.
    if any(result["score"] is None and result["id"] for result in results):
        raise RunError("The judge failed on some responses. Their lines have `error`, and no score.")
