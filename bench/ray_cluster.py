"""The same build on the local engine and on two Ray nodes, one of whose workers is killed mid-run.

python -m bench.ray_cluster [--rows N] [--semantic]
"""

import argparse
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

from bench.prompt_pools import varied, write_pool
from rubricmill.build import Build
from rubricmill.core.hashing import file_sha256
from rubricmill.recipe.loading import load_recipe
from rubricmill.runner.ray_engine import RayEngine
from testbed.builds import served_by, write_recipe, write_rows
from testbed.model_server import ModelServer
from testbed.pools import questions, sums
from testbed.ray_cluster import run_isolated, two_nodes
from testbed.simulated_model import SimulatedModel


def kill_the_first_screener():
    """Returns the list in which the killed process's id will stand."""
    import ray

    killed, choose = [], RayEngine._least_busy

    def choose_and_doom(engine, stage):
        actor = choose(engine, stage)
        if not killed:
            killed.append(ray.get(actor.__ray_call__.remote(lambda screener: os.getpid())))

            def die_in_the_next_part(screener):
                screener.screen = lambda prompts: os.kill(os.getpid(), signal.SIGKILL)

            ray.get(actor.__ray_call__.remote(die_in_the_next_part))
        return actor

    RayEngine._least_busy = choose_and_doom
    return killed


def build_in(folder, rows, **keys):
    write_rows(folder / "data" / "small.jsonl", [*sums(20), *sums(2), *questions(4)])
    write_rows(folder / "held.jsonl", sums(2, start=5))
    if rows:
        write_pool(folder / "data" / "pool.jsonl", varied(rows))
    sources = [{"path": "data", "name": "pool"}]
    benchmarks = [{"name": "held", "path": "held.jsonl"}]
    return Build(load_recipe(write_recipe(folder, sources=sources, benchmarks=benchmarks, **keys)))


def results(build):
    workspace = build.context.workspace
    files = [workspace.ledger, *sorted(workspace.dataset.glob("data/*.parquet"))]
    return {path.name: file_sha256(path) for path in files}


def compare(rows, semantic):
    built = {}
    with tempfile.TemporaryDirectory() as folder, two_nodes() as address:
        for engine in ("local", "ray"):
            with ModelServer(SimulatedModel()) as server:
                # One request at a time, since the simulated policy answers by the order of arrival.
                keys = {"models": served_by(server, concurrency=1), "decontaminate": {"semantic": semantic}}
                # The large pool goes through the part-by-part stages; the budget spares it the paid ones.
                keys |= {"budget": {"calls": 600}, "difficulty": {"keep": [0, 1]}} if rows else {}
                build = build_in(Path(folder) / engine, rows, engine=engine, ray={"address": address}, **keys)
                killed = kill_the_first_screener() if engine == "ray" else None
                started = time.perf_counter()
                built[engine] = results(build.run())
                print(f"{engine}: {time.perf_counter() - started:.1f} s, {len(built[engine]) - 1} shards")
    died = bool(killed) and not Path(f"/proc/{killed[0]}/exe").exists()
    same = built["local"] == built["ray"] and len(built["ray"]) > 1
    print(f"worker killed: {died}; same ledger and shards: {same}")
    return died and same


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=70_000)
    parser.add_argument("--semantic", action="store_true", help="also embed; the model must be downloaded")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.isolated:
        sys.exit(not compare(options.rows, options.semantic))
    ran = run_isolated("bench.ray_cluster", *sys.argv[1:], "--isolated")
    print(ran.stdout, ran.stderr if ran.returncode else "", sep="", end="")
    sys.exit(ran.returncode)


if __name__ == "__main__":
    main()
