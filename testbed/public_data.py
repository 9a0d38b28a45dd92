"""The public data that tests and benchmarks read."""

import csv
import gzip
import json
from itertools import islice
from pathlib import Path
from typing import Any

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
# The reference checker answers these two IFEval prompts at random.
RANDOM_IFEVAL_KEYS = (1122, 1129)


def records(name: str | Path, limit: int | None = None) -> list[Any]:
    """The first `limit` records of a gzipped file under `DATA`."""
    path = DATA / name
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        if ".jsonl" in path.suffixes:
            return [json.loads(line) for line in islice(file, limit)]
        if ".json" in path.suffixes:
            return list(islice(json.load(file), limit))
        if ".tsv" in path.suffixes:
            return [line.split("\t") for line in islice(file, limit)]
        return list(islice(csv.reader(file), limit))
