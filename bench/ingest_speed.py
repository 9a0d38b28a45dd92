"""CPU time and memory of `raw_prompts`, by format: python -m bench.ingest_speed [--rows N] [--formats ...]"""

import argparse
import json
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import polars as pl

from bench.prompt_pools import varied, write_pool
from rubricmill.build import Build
from rubricmill.recipe.loading import recipe_of

WRITERS = {"json": "write_json", "csv": "write_csv", "parquet": "write_parquet"}


def write_files(folder: Path, rows: int, formats: list[str]) -> None:
    lines = write_pool(folder / "prompts.jsonl", varied(rows))
    for ending in set(formats) - {"jsonl"}:
        getattr(pl.read_ndjson(lines), WRITERS[ending])(folder / f"prompts.{ending}")


def measure(file: Path) -> dict[str, float]:
    recipe = recipe_of({"name": "bench", "output": file.suffix[1:], "sources": [file.name]}, file.parent)
    Build(recipe).stage("raw_prompts")
    seconds = []
    for _ in ("first", "unchanged"):
        build, start = Build(recipe), time.process_time()
        build.run("raw_prompts")
        seconds.append(time.process_time() - start)
    return {
        "cpu_microseconds_a_row": round(seconds[0] / build.context.table("raw_prompts").rows * 1e6, 1),
        "cpu_seconds_unchanged": round(seconds[1], 2),
        "peak_megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--formats", nargs="+", default=["jsonl", *WRITERS], choices=["jsonl", *WRITERS])
    options = parser.parse_args()
    # A process for each step, so that each peak is its own.
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as scratch, fresh:
        fresh.submit(write_files, Path(scratch), options.rows, options.formats).result()
        for ending in options.formats:
            print(ending, json.dumps(fresh.submit(measure, Path(scratch) / f"prompts.{ending}").result()))


if __name__ == "__main__":
    main()
