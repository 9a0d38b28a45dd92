"""Time and memory of `rubricmill build --until clean_prompts`, beside datatrove and semhash.

python -m bench.scale [--rows 100000 1000000] [--pools varied repeated templated] [--settings default ...]
                      [--peer-python PYTHON [--peer-rows 5000 50000]]

Each pool is built at each size by the real command, in a process of its own.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import polars as pl
import yaml

from bench import peers
from bench.prompt_pools import POOLS, varied, write_pool
from testbed.leak_cases import benchmarks

SETTINGS = {"default": {}, "no-embeddings": {"semantic": False}}


@dataclass(frozen=True)
class Run:
    cpu_seconds: float
    wall_seconds: float
    gigabytes: float


def timed_build(recipe: Path, *arguments: str) -> Run:
    return timed("build", recipe, *arguments)


def timed(name: str, recipe: Path, *arguments: str, fails: bool = False) -> Run:
    command = [sys.executable, "-m", "rubricmill", name, str(recipe), *arguments]
    log = recipe.with_suffix(".log")
    started = time.perf_counter()
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT)
        _, status, usage = os.wait4(process.pid, 0)
    if bool(status) != fails:
        sys.exit(log.read_text())
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Run(usage.ru_utime + usage.ru_stime, time.perf_counter() - started, peak_bytes / 1e9)


def build_pool(settings: str, pool: str, rows: int, items: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_pool(folder / "pool.jsonl", POOLS[pool](rows))
        recipe = {
            "name": pool,
            "sources": [{"path": "pool.jsonl"}],
            "benchmarks": [{"name": "items", "path": str(items)}],
            "decontaminate": SETTINGS[settings],
        }
        (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe))
        run = timed_build(folder / "recipe.yaml", "--until", "clean_prompts")
        outcomes = pl.read_parquet(folder / "build" / "ledger.parquet", columns=["reason"])["reason"]
    if len(outcomes) != rows:
        sys.exit(f"The ledger has {len(outcomes):,} rows for {rows:,} records.")
    counts = ", ".join(
        f"{count:,} {reason}" for reason, count in outcomes.fill_null("kept").value_counts(sort=True).rows()
    )
    print(
        f"| {settings} | {pool} | {rows:,} | {run.cpu_seconds:.1f} | {run.wall_seconds:.1f} | "
        f"{rows / run.cpu_seconds:,.0f} | {run.gigabytes:.2f} | {counts} |",
        flush=True,
    )


def time_peer(peer: str, rows: int, items: list[str], options: argparse.Namespace) -> None:
    texts = [row["prompt"] for row in varied(rows)]
    steps = peers.run(peer, options, items, texts, deduplicate=True)["seconds"]
    seconds, parts = sum(steps.values()), ", ".join(f"{name} {each:.1f} s" for name, each in steps.items())
    print(f"| {peer} | varied | {rows:,} | {seconds:.1f} | | {rows / seconds:,.0f} | | {parts} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--pools", nargs="+", choices=list(POOLS), default=["varied"])
    parser.add_argument("--settings", nargs="+", choices=list(SETTINGS), default=list(SETTINGS))
    parser.add_argument("--peer-rows", type=int, nargs="+", default=[5_000, 50_000])
    peers.add_options(parser)
    options = parser.parse_args()

    questions = [item.text for items in benchmarks().values() for item in items]
    print(f"Against {len(questions):,} benchmark items:\n")
    print("| Tool | Pool | Rows | CPU s | Wall s | Rows a CPU s | Peak GB | Outcome |\n" + "|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as name:
        items = write_pool(Path(name) / "items.jsonl", ({"prompt": text} for text in questions))
        for settings, pool, rows in product(options.settings, options.pools, options.rows):
            build_pool(settings, pool, rows, items)
    # Last, because a command's peak memory starts at that of the process which starts it.
    for peer, rows in product(peers.INSTALLED if options.peer_python else (), options.peer_rows):
        time_peer(peer, rows, questions, options)


if __name__ == "__main__":
    main()
