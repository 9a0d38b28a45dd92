"""How soon the review page answers on a large build, by the real command and a real browser.

python -m bench.review_scale [--rows 1000000] [--rubrics 100000] [--edits 2000]

A small build against the simulated model is repeated under new ids and varied prompts, in every table.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import polars as pl

from bench.enlarging import enlarge
from bench.prompt_pools import varied
from rubricmill.stages.rubrics.inputs.edits import rows_of
from rubricmill.workbench.graded_rubric import criteria_of
from rubricmill.workbench.sheet import write_spreadsheet
from testbed.browser import browser_page
from testbed.builds import build_of, served_by
from testbed.model_server import ModelServer
from testbed.pools import questions, sums
from testbed.simulated_model import SimulatedModel


def prepare(folder: Path, rows: int, rubrics: int, edits: int) -> pl.DataFrame:
    with ModelServer(SimulatedModel()) as server:
        keys = {"models": served_by(server), "difficulty": {"keep": [0, 1]}}
        build = build_of(folder, [*questions(8), *sums(24)], **keys).run()
    ids = build.ledger()["id"].to_list()
    originals = [ids[n % 8] if n < rubrics else ids[8 + n % 24] for n in range(rows)]
    copies = enlarge(build.context.store, originals, [row["prompt"] for row in varied(rows)])
    write_edits(build.context, edits)
    return copies.sample(5, seed=0)


def write_edits(context, count: int) -> None:
    found = context.table("rubrics").scan().head(count * 8).collect().rows_by_key("id", named=True)
    rubrics = (rows_of(key, "", criteria_of(rows, [])[0]) for key, rows in list(found.items())[:count])
    approved = (row | {"decision": "approve"} for rows in rubrics for row in rows)
    write_spreadsheet(context.recipe.path("edits.csv"), approved)


def timed(act) -> float:
    started = time.perf_counter()
    act()
    return time.perf_counter() - started


def measure(address: str, some: pl.DataFrame) -> dict[str, float]:
    def fetch(path):
        with urllib.request.urlopen(f"{address}/api/{path}") as reply:
            return json.load(reply)

    words = ["+".join(text.split()[3:6]) for text in some["asked"]]
    seconds = {"The first page, after the start": timed(lambda: fetch("summary"))}
    for label, paths in {
        "Search the prompts and criteria": [f"records?words={urllib.request.quote(w, '+')}" for w in words],
        "Search the responses": [f"records?within=responses&words=day+{n + 1}" for n in range(5)],
        "Filter, or fetch the next page": [f"records?view=to_review&start={n * 60}" for n in range(5)],
        "A record's story": [f"prompts/{key}/story" for key in some["copy"]],
    }.items():
        seconds[label] = statistics.median(timed(lambda path=path: fetch(path)) for path in paths)
    with browser_page() as page:
        page.goto(address)
        page.locator(".grid").wait_for()

        def pressed(key, route):
            with page.expect_response(lambda response: response.url.endswith(route) and response.ok):
                page.keyboard.press(key)

        def next_rubric():
            before = page.url
            page.keyboard.press("j")
            page.wait_for_function("before => location.href !== before", arg=before)

        for label, act in {
            "Open the next rubric": next_rubric,
            "Score a new weight": lambda: pressed("+", "/try"),
            "Score it and save it": lambda: pressed("-", "/save"),
        }.items():
            seconds[label] = statistics.median(time.sleep(1) or timed(act) for _ in range(5))
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rubrics", type=int, default=100_000)
    parser.add_argument("--edits", type=int, default=2_000, help="rubrics that the edits file already holds")
    arguments = parser.parse_args()
    # In a process of its own, since a child's peak memory starts at its parent's.
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as name, fresh:
        some = fresh.submit(prepare, Path(name), arguments.rows, arguments.rubrics, arguments.edits).result()
        command = [sys.executable, "-m", "rubricmill", "review", name, "--port", "0"]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        try:
            address = next(word for word in process.stdout.readline().split() if word.startswith("http"))
            seconds = measure(address, some)
        finally:
            process.terminate()
            peak = os.wait4(process.pid, 0)[2].ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    print(f"{arguments.rows:,} records, {arguments.rubrics:,} with a rubric; peak memory {peak:.1f} GB\n")
    print("| What | Median seconds |\n|---|---|")
    print(*(f"| {label} | {taken:.2f} |" for label, taken in seconds.items()), sep="\n")


if __name__ == "__main__":
    main()
