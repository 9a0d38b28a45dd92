"""Other tools, which say of every text whether they would remove it: two as rules, and two as installed."""

import argparse
import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

INSTALLED = ("datatrove", "semhash")
PACKAGES = "datatrove, spacy, xxhash<4 and semhash"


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


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--peer-python", help=f"a Python that has {PACKAGES}")
    parser.add_argument("--semhash-model", default="minishlab/potion-base-8M", help="a model2vec model")


def run(
    peer: str, options: argparse.Namespace, items: list[str], texts: list[str], *, deduplicate: bool = False
) -> dict:
    """Whether it `removed` each text, and each step's CPU `seconds`, less loading and indexing the items."""
    job = {"items": items, "texts": texts, "deduplicate": deduplicate, "model": options.semhash_model}
    command = [options.peer_python, "-I", Path(__file__).with_name(f"peer_{peer}.py")]
    environment = os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"}
    done = subprocess.run(command, input=json.dumps(job), capture_output=True, text=True, env=environment)
    if done.returncode:
        sys.exit(f"{done.stderr}\nName with --peer-python a Python that has {PACKAGES}.")
    return json.loads(done.stdout.splitlines()[-1])


def removed_by(peer: str, options: argparse.Namespace, items: list[str], texts: list[str]) -> list[bool]:
    return run(peer, options, items, texts)["removed"]
