"""The rules of other tools. Each says, for every text, whether it would remove it."""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path


def _eight_grams(text: str) -> list[tuple[str, ...]]:
    words = text.lower().split()
    return [tuple(words[start : start + 8]) for start in range(len(words) - 7)]


def any_eight_gram(items: list[str], texts: list[str]) -> list[bool]:
    """open-r1's rule, written anew."""
    known = {gram for item in items for gram in _eight_grams(item)}
    return [not known.isdisjoint(_eight_grams(text)) for text in texts]


def tulu(items: list[str], texts: list[str]) -> list[bool]:
    """Tülu 3's rule, written anew: shared 8-grams cover over half of an item's words."""
    places = defaultdict(list)
    for number, item in enumerate(items):
        for start, gram in enumerate(_eight_grams(item)):
            places[gram].append((number, start))
    lengths = [len(item.split()) for item in items]

    def removes(text: str) -> bool:
        covered = defaultdict(set)
        for gram in _eight_grams(text):
            for number, start in places.get(gram, ()):
                covered[number].update(range(start, start + 8))
        return any(2 * len(words) > lengths[number] for number, words in covered.items())

    return [removes(text) for text in texts]


def datatrove(python: str, items: list[str], texts: list[str]) -> list[bool]:
    script = Path(__file__).with_name("decontamination_datatrove.py")
    job = json.dumps({"items": items, "texts": texts})
    done = subprocess.run([python, str(script)], input=job, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{done.stderr}\nName with --peer-python a Python that has datatrove, spacy and 'xxhash<4'.")
    return list(json.loads(done.stdout))
