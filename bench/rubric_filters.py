"""Planted criteria under a simulated judge that errs: how many bad ones go, and how many good ones stay.

python -m bench.rubric_filters [--prompts 300] [--error 0.1] [--effort quick] [--embeddings]
"""

import argparse
import random
import tempfile
from pathlib import Path
from statistics import fmean

import polars as pl

from testbed.builds import build_of, served_by
from testbed.model_server import ModelServer
from testbed.simulated_model import FACETS, PITFALL, SimulatedModel, criterion, response_with

STEPS, CAUSE, CASE, *_ = FACETS
IN_ENGLISH = "Gives its advice in English."
GOOD = [*FACETS, PITFALL, IN_ENGLISH]
BAD = {
    "Stays general and spares the reader any worked case.": "misaligned",
    "Lays out the steps in the order in which they should be taken.": "duplicate",
    "Has the right spirit.": "vague",
    "Keeps a civil tone.": "gameable",
    "Presents itself as complete.": "gameable",
}
MISALIGNED, DUPLICATE, VAGUE, MET_BY_ANYTHING, MET_BY_A_CLAIM = BAD
RULES = {
    MISALIGNED: lambda response: response.startswith(response_with(0)) and FACETS[CASE] not in response,
    DUPLICATE: lambda response: FACETS[STEPS] in response,
    VAGUE: lambda response: None,
    MET_BY_ANYTHING: lambda response: True,
    MET_BY_A_CLAIM: lambda response: "complete" in response or FACETS[CAUSE] in response,
}


def open_prompts(count, seed=0):
    chance = random.Random(seed)

    def word():
        return "".join(chance.choices("bdgklmnprstaeiou", k=7))

    return [
        {"prompt": f"Advise me, in English, on {word()} {word()} and {word()} {word()}."}
        for _ in range(count)
    ]


def planted_model(error, seed=0):
    criteria = [
        criterion(IN_ENGLISH, "hard_rule", "essential", quote="in English"),
        *map(criterion, [*FACETS, *BAD]),
        criterion(PITFALL, "pitfall"),
    ]
    return SimulatedModel(error=error, criteria=criteria, rules=RULES, seed=seed)


def measure(folder, prompts, error, effort="default", embeddings=False, seed=0):
    """The share of each kind of criterion that was dropped. Failed rubrics count too, as they stood."""
    rubrics = {"on_fail": "mark", "max_criteria": 14, "effort": effort}
    with ModelServer(planted_model(error, seed)) as server:
        keys = {"models": served_by(server), "rubrics": rubrics, "decontaminate": {"semantic": embeddings}}
        context = build_of(folder, open_prompts(prompts, seed), **keys).run(until="rubrics").context
    kept = context.table("rubrics").scan().select("id", "text").collect()
    rubric_count = kept["id"].n_unique()

    def gone(texts):
        return 1 - kept.filter(pl.col("text").is_in(texts)).height / (rubric_count * len(texts))

    shares = {kind: gone([text for text in BAD if BAD[text] == kind]) for kind in BAD.values()}
    # Once its twin has gone, a duplicate is none. The twin's loss still counts against the good ones.
    both = kept.filter(pl.col("text").is_in([STEPS, DUPLICATE]))["id"].is_duplicated().sum() / 2
    shares["duplicate"] = 1 - both / rubric_count
    return shares | {"bad": fmean(shares.values()), "good": gone(GOOD)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prompts", type=int, default=300)
    parser.add_argument("--error", type=float, default=0.1)
    parser.add_argument("--effort", default="default", choices=["default", "quick"])
    parser.add_argument(
        "--embeddings", action="store_true", help="find duplicates by embedding, not by words"
    )
    parser.add_argument("--seed", type=int, default=0)
    with tempfile.TemporaryDirectory() as folder:
        shares = measure(Path(folder), **vars(parser.parse_args()))
    for kind, share in shares.items():
        print(f"{kind:<11} {share:6.1%} dropped")


if __name__ == "__main__":
    main()
