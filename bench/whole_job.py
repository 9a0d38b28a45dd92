"""The whole job against an instant loopback server, then a rebuild with 1% new rows.

python -m bench.whole_job [--rows 50000] [--open-ended 0.1]
"""

import argparse
import collections
import itertools
import multiprocessing
import random
import tempfile
import time
from pathlib import Path

import polars as pl

from bench.prompt_pools import varied, write_pool
from bench.scale import timed_build
from testbed.builds import write_recipe
from testbed.leak_cases import benchmarks
from testbed.model_server import ModelServer
from testbed.simulated_model import SimulatedModel


def serve(url, calls):
    model = SimulatedModel()

    def answer(body):
        calls.value += 1
        return model(body)

    with ModelServer(answer) as server:
        server.requests = server.paths = collections.deque(maxlen=1)
        url.send(server.url)
        time.sleep(86_400)


def prompts(rows, open_ended):
    """Varied text. A verifiable prompt ends on a sum, which the simulated policy gets right half the time."""
    choice = random.Random(0)
    for row in varied(rows):
        if choice.random() < open_ended:
            yield {"prompt": row["prompt"].replace("+", "and").replace("plus", "and").replace("\\boxed", "")}
        else:
            first, second = choice.randrange(10, 999), choice.randrange(10, 999)
            yield {"prompt": f"What is {first} + {second}? {row['prompt']}", "answer": str(first + second)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument(
        "--open-ended", type=float, default=0.1, help="the share of prompts that need a rubric"
    )
    options = parser.parse_args()
    receiving, sending = multiprocessing.Pipe(duplex=False)
    calls = multiprocessing.RawValue("q", 0)
    multiprocessing.Process(target=serve, args=(sending, calls), daemon=True).start()
    models = {"default": {"base_url": receiving.recv(), "model": "instant"}}
    pool = list(prompts(options.rows + options.rows // 100, options.open_ended))
    print("| Build | Records | Shipped | Calls | Wall s | CPU s | Peak GB |\n" + "|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        items = itertools.chain.from_iterable(benchmarks().values())
        write_pool(folder / "items.jsonl", ({"prompt": item.text} for item in items))
        recipe = write_recipe(folder, models=models, benchmarks=[{"name": "items", "path": "items.jsonl"}])
        runs = []
        for label, rows in (("first", pool[: options.rows]), ("1% new", pool)):
            write_pool(folder / "prompts.jsonl", rows)
            calls.value = 0
            runs.append(run := timed_build(recipe))
            shipped = pl.read_parquet(folder / "build" / "ledger.parquet").filter(status="kept").height
            print(
                f"| {label} | {len(rows):,} | {shipped:,} | {calls.value:,} | {run.wall_seconds:.0f} "
                f"| {run.cpu_seconds:.0f} | {run.gigabytes:.2f} |",
                flush=True,
            )
    print(f"\nThe rebuild takes {runs[1].wall_seconds / runs[0].wall_seconds:.1%} of the time (target: 10%).")


if __name__ == "__main__":
    main()
