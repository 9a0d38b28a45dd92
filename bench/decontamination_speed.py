"""Rows a CPU second of the leak finder with the default embeddings and without. No vector is cached before.

python -m bench.decontamination_speed [--rows 10000 100000] [--pools math varied mixed code]
"""

import argparse
import tempfile
import time
from pathlib import Path

from bench.prompt_pools import varied
from rubricmill.stages.shared.embeddings import Embedder
from rubricmill.stages.shared.leaks import LeakFinder
from testbed import leak_cases as data
from testbed.leak_cases import Case, Item


def pools(sizes: list[int]) -> dict[str, tuple[list[Item], list[Case]]]:
    benchmarks, clean = data.benchmarks(), data.clean_rows()
    everything = [item for items in benchmarks.values() for item in items]
    return {
        "math": (benchmarks["math500"], [case for case in clean if case.group == "math train"]),
        "mixed": (everything, clean),
        "code": (everything, data.programming_rows()),
        **{
            f"varied {rows}": (everything, [Case("varied", row["prompt"]) for row in varied(rows)])
            for rows in sizes
        },
    }


def timed(items: list[Item], cases: list[Case], embedder: Embedder | None) -> tuple[float, float]:
    """CPU seconds to make the index, and to match the rows."""
    started = time.process_time()
    finder = LeakFinder([item.record for item in items], embedder=embedder)
    finder.find([""])
    ready = time.process_time()
    finder.find([case.text for case in cases], codes=[case.code for case in cases])
    return ready - started, time.process_time() - ready


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000], help="of the varied pool")
    parser.add_argument("--pools", nargs="+", default=["math", "mixed", "code", "varied"])
    options = parser.parse_args()
    started = time.process_time()
    Embedder("english").encode(["A first text loads the model."])
    print(f"Loading the model takes {time.process_time() - started:.1f} CPU seconds.\n")
    print("| Pool | Rows | Items | Index, CPU s | Without | With | Ratio |\n" + "|---" * 7 + "|")
    for name, (items, cases) in pools(options.rows).items():
        if name.split()[0] in options.pools:
            with tempfile.TemporaryDirectory() as folder:
                (_, without), (index, default) = (
                    timed(items, cases, embedder) for embedder in (None, Embedder("english", Path(folder)))
                )
            rates = " | ".join(f"{len(cases) / seconds:,.0f}" for seconds in (without, default))
            print(
                f"| {name} | {len(cases):,} | {len(items):,} | {index:.1f} | {rates} | "
                f"{default / without:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
