"""Small model-written pools of prompts that the simulated model can answer."""

import itertools
import random

_THINGS = [
    "garden",
    "kitchen",
    "bicycle",
    "budget",
    "lecture",
    "wedding",
    "harbour",
    "podcast",
    "library",
    "orchard",
    "museum",
    "choir",
]
_VERBS = ["plan", "repair", "describe", "organise", "photograph", "insure", "advertise", "inspect"]
_WHEN = [
    "in winter",
    "with no money",
    "for a child",
    "far from town",
    "in a hurry",
    "after a flood",
    "at night",
]


def sums(count, start=0):
    return [
        {"prompt": f"What is {n + 11} + {3 * n + 5}?", "answer": str(4 * n + 16)}
        for n in range(start, start + count)
    ]


def questions(count, start=0):
    choices = list(itertools.product(_VERBS, _THINGS, _WHEN))
    random.Random(0).shuffle(choices)
    return [
        {"prompt": f"How would you {verb} a {thing} {when}?"}
        for verb, thing, when in choices[start : start + count]
    ]
