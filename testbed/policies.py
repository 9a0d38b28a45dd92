"""Prompts, and a served policy whose pass rate on each a test decides."""

import random
import re
from collections import Counter

from testbed.builds import build_of
from testbed.model_server import completion

NUMBERED = re.compile(r"Riddle (\d+)\b")


def words(seed, count=14):
    """Wording of its own, so that no two prompts are twins."""
    draw = random.Random(seed)
    return " ".join("".join(draw.choices("bdfgklmnprstvz", k=3)) + draw.choice("aeiou") for _ in range(count))


def riddle(number, **fields):
    return {"prompt": f"Riddle {number} asks: {words(number)}?", "answer": str(7000 + number), **fields}


def number_in(text):
    return int(NUMBERED.search(text)[1])


class Policy:
    """`outcomes(number, question)` gives a string such as "+--" that the replies to that question repeat.

    `+` is right, `-` wrong, `c` cut off; `faults` maps any other character to what the server returns.
    """

    def __init__(self, outcomes, **faults):
        self.outcomes = outcomes
        self.faults = faults
        self.asked = Counter()

    def __call__(self, body):
        question = body["messages"][-1]["content"]
        number, turn = number_in(question), self.asked[body["model"], question]
        self.asked[body["model"], question] += 1
        pattern = self.outcomes(number, question)
        outcome = pattern[turn % len(pattern)]
        if outcome == "c":
            return completion("Let me first think about", "length")
        return self.faults.get(outcome) or f"Try {turn}: \\boxed{{{7000 + number if outcome == '+' else 1}}}"

    def calls_for(self, number):
        return sum(count for (_, question), count in self.asked.items() if number_in(question) == number)


def by_number(patterns):
    return Policy(lambda number, question: patterns[number])


def build_with(folder, server, rows=None, policy="learner", **recipe_keys):
    models = {"default": {"base_url": server.url, "model": "helper", "retries": 0}}
    if policy:
        models["policy"] = {"model": policy}
    return build_of(folder, rows, **{"models": models} | recipe_keys)


def numbered(build, table):
    """The table's rows, each with the `number` of its riddle."""
    prompts = build.context.table("routed_prompts").scan().select("id", "messages").collect()
    numbers = {each: number_in(messages[-1]["content"]) for each, messages in prompts.iter_rows()}
    rows = build.context.table(table).scan().collect().to_dicts()
    return sorted((row | {"number": numbers[row["id"]]} for row in rows), key=lambda row: row["number"])
