"""Time and memory of the shards and the report, and the report's size.

python -m bench.export_scale [--rows 1000000]

A small build on the simulated model is copied under new ids until its tables have that many prompts, a
quarter of them with a rubric. The copies repeat their text, so the shards' size on disk means nothing here.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from bench.enlarging import enlarge
from rubricmill.build import Build
from rubricmill.recipe.loading import load_recipe
from rubricmill.workbench.report import write_report
from testbed.builds import write_rows
from testbed.exports import ADVICE, quick_build, word_problems
from testbed.model_server import ModelServer
from testbed.simulated_model import SimulatedModel

BACKGROUND = "The clerk keeps a daybook, and checks each figure against the stock before closing. " * 4


def multiply(folder: Path, rows: int) -> None:
    seeds = [row | {"prompt": BACKGROUND + row["prompt"]} for row in word_problems(9) + ADVICE]
    write_rows(
        folder / "eval.jsonl",
        [{"prompt": "How many lorries does the ferry carry in one week of six crossings a day?"}],
    )
    with ModelServer(SimulatedModel()) as server:
        build = quick_build(folder, server, seeds, benchmarks=[{"path": "eval.jsonl"}]).run(
            until="difficulty"
        )
    originals = build.ledger().filter(status="kept")["id"].to_list()
    enlarge(build.context.store, [originals[row % len(originals)] for row in range(rows)])


def measured(folder: Path, step: str) -> tuple[float, float]:
    """CPU seconds and peak gigabytes."""
    build, started = Build(load_recipe(folder / "recipe.yaml")), time.process_time()
    if step == "report":
        write_report(build.context)
    else:
        build.run(only=["shards"])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.process_time() - started, peak / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as name, fresh:
        folder = Path(name)
        fresh.submit(multiply, folder, rows).result()
        for step in ("shards", "report"):
            seconds, gigabytes = fresh.submit(measured, folder, step).result()
            print(
                f"{step}: {rows:,} rows, {seconds:.1f} CPU seconds, {gigabytes:.2f} GB at the peak",
                flush=True,
            )
        print(f"report.html: {(folder / 'build/report.html').stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
