"""Prompts for the benchmarks: the public ones, and pools of any size made from them."""

import json
import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path

from testbed.public_data import records

INSTRUCTION = (
    "You are helping a class of students who are preparing for an examination at the end of the school year. "
    "Read the problem below with care before you begin, and note every quantity that it gives. Then work "
    "toward the result in small steps, with one calculation in each, and say in plain words why the step is "
    "needed. Do not skip anything that a beginner might find surprising. Keep units beside the numbers "
    "throughout, and round only at the very end. If the problem can be read in more than one way, choose the "
    "most natural reading and mention that you did. When you have a result, test it against the facts that "
    "were given, and correct your work if it does not fit. Avoid tables, headings and jargon. Close with a "
    "single sentence that states the final result, so that a teacher can mark it at a glance today."
)


@cache
def public_prompts() -> dict[str, list[str]]:
    tasks = records("self_instruct/seed_tasks.jsonl.gz")
    tasks += records("self_instruct/user_oriented_instructions.jsonl.gz")
    found = {
        "gsm8k": [row["question"] for row in records("gsm8k/train.jsonl.gz")],
        "math": [row["problem"] for row in records("math_train/math.json.gz")],
        "self-instruct": [f"{row['instruction']}\n\n{row['instances'][0]['input']}".strip() for row in tasks],
        "ifeval": [row["prompt"] for row in records("ifeval/input_data.jsonl.gz")],
        "humaneval": [row["prompt"] for row in records("humaneval/HumanEval.jsonl.gz")],
    }
    for language in ("de", "es", "ru", "zh"):
        found[f"mgsm {language}"] = [row[0] for row in records(f"mgsm/mgsm_{language}.tsv.gz")]
    return found


def _renumbered(text: str, choice: random.Random) -> str:
    return re.sub(r"\d+", lambda _: str(choice.randrange(2, 500)), text)


def _invented(choice: random.Random) -> Iterator[str]:
    """Walks of 20 to 70 words through the word pairs of training prompts: their vocabulary, in new orders."""
    followers = defaultdict(list)
    openers = []
    for corpus in ("gsm8k", "math", "self-instruct", "ifeval"):
        for text in public_prompts()[corpus]:
            words = text.split()
            openers.append(words[0])
            for word, following in pairwise(words):
                followers[word].append(following)
    while True:
        words = [choice.choice(openers)]
        for _ in range(choice.randrange(19, 70)):
            options = followers.get(words[-1], openers)
            words.append(options[int(choice.random() * len(options))])
        yield _renumbered(" ".join(words), choice)


def varied(rows: int, seed: int = 0) -> Iterator[dict[str, str]]:
    """Prompts of 45 words on average. Of each hundred, two are exact copies, two near copies, two twins."""
    choice = random.Random(seed)
    fresh = _invented(choice)
    earlier: list[dict[str, str]] = []
    changes: list[Callable[[str], str]] = [
        str.lower,
        lambda text: text.replace(". ", ".  "),
        lambda text: f"Hi! {text}",
        lambda text: re.sub(r"\b([a-z]{2})([a-z])([a-z])([a-z]{2})", r"\1\3\2\4", text, count=1),
    ]
    for _ in range(rows):
        draw = choice.random() if earlier else 1
        if draw < 0.02:
            yield choice.choice(earlier)
        elif draw < 0.04:
            row = choice.choice(earlier)
            yield row | {"prompt": choice.choice(changes)(row["prompt"])}
        elif draw < 0.06:
            row = choice.choice(earlier)
            yield row | {"prompt": _renumbered(row["prompt"], choice)}
        else:
            row = {"prompt": next(fresh), "answer": str(choice.randrange(1000))}
            if draw > 0.9:
                earlier.append(row)
            yield row


def repeated(rows: int, seed: int = 0) -> Iterator[dict[str, str]]:
    """One prompt, again and again."""
    row = next(varied(1, seed))
    return (row for _ in range(rows))


def templated(rows: int, seed: int = 0) -> Iterator[dict[str, str]]:
    """One template of 45 words, with a name, a noun and two numbers filled in."""
    choice = random.Random(seed)
    text = " ".join(public_prompts()["gsm8k"])
    names = sorted(set(re.findall(r"\b([A-Z][a-z]+) (?:has|buys|bought)\b", text)))
    nouns = sorted(set(re.findall(r"\d ([a-z]{3,}s)\b", text)))
    for _ in range(rows):
        name, noun = choice.choice(names), choice.choice(nouns)
        boxes, each = choice.randrange(2, 100), choice.randrange(2, 100)
        yield {
            "prompt": f"On the morning of the village fair, {name} unloads {boxes} wooden crates from a cart "
            f"and stacks them behind the stall. Each crate holds exactly {each} {noun}, and none of them was "
            "lost on the way. How many are there in all the crates together?",
            "answer": str(boxes * each),
        }


POOLS = {"varied": varied, "repeated": repeated, "templated": templated}


def write_pool(path: Path, rows: Iterable[dict[str, str]]) -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return path
