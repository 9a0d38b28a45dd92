"""Leaks found and clean rows flagged, on the half that no weight was fitted to, beside four peers.

python -m bench.decontamination [--peer-python PYTHON] [--no-embeddings] [--cache FOLDER]
"""

import argparse
import json
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

import uv

from bench import peers
from rubricmill.stages.shared.embeddings import Embedder
from rubricmill.stages.shared.judging.agreement import wilson_interval
from rubricmill.stages.shared.leaks import LeakFinder
from testbed import leak_cases as data
from testbed import leak_trials as trials
from testbed.leak_cases import Case, Item

Method = Callable[[list[Item], list[Case]], list[str | None]]
"""Gives each case its verdict."""

DROPPED = ("contaminated", "benchmark_twin")
CONTAMINATED = ("contaminated",)
_SYMBOLIC = """
import json, reasoning_gym
print(json.dumps([row["question"] for row in reasoning_gym.create_dataset("gsm_symbolic", size=400, seed=1)]))
"""


def ours(embedder: Embedder | None, items: list[Item], cases: list[Case]) -> list[str | None]:
    finder = LeakFinder([item.record for item in items], embedder=embedder)
    found = finder.find(*zip(*((case.text, case.answer, case.code) for case in cases), strict=True))
    verdicts = dict(found.select("position", "verdict").iter_rows())
    return [verdicts.get(position) for position in range(len(cases))]


def peer(
    rule: Callable[[list[str], list[str]], list[bool]], items: list[Item], cases: list[Case]
) -> list[str | None]:
    texts = [case.text for case in cases]
    return ["contaminated" if removed else None for removed in rule([item.question for item in items], texts)]


def rate(hits: int, total: int) -> str:
    """A percentage with its 95% Wilson interval."""
    digits = 2 if hits < 0.03 * total else 1
    share, low, high = (
        f"{100 * value:.{digits}f}" for value in (hits / total, *wilson_interval(hits / total, total))
    )
    return f"{share} ({low}–{high})"


class Table:
    def __init__(self, methods: dict[str, Method]) -> None:
        self.methods = methods
        print(f"\n| % of rows | Rows | {' | '.join(methods)} |\n|{'---|' * (len(methods) + 2)}")

    def run(self, items: list[Item], cases: list[Case]) -> None:
        self.cases = [case for case in cases if case.held_out]
        self.verdicts = [method(items, self.cases) for method in self.methods.values()]

    def row(self, label: str, cases: list[Case], counted: tuple[str, ...]) -> None:
        wanted = set(cases)
        chosen = [place for place, case in enumerate(self.cases) if case in wanted]
        cells = [
            rate(sum(found[place] in counted for place in chosen), len(chosen)) for found in self.verdicts
        ]
        print(f"| {label} | {len(chosen):,} | {' | '.join(cells)} |", flush=True)

    def rows_by_group(self, cases: list[Case], counted: tuple[str, ...], label: str = "{}") -> None:
        for group in dict.fromkeys(case.group for case in cases if case.held_out):
            self.row(label.format(group), [case for case in cases if case.group == group], counted)


def symbolic_twins() -> list[Case]:
    """GSM-Symbolic's templates of GSM8K test problems, filled by reasoning-gym in its own environment."""
    command = [uv.find_uv_bin(), "run", "-q", "--no-project", "--isolated", "--with", "reasoning-gym==0.1.25"]
    printed = subprocess.run([*command, "python", "-c", _SYMBOLIC], check=True, stdout=subprocess.PIPE).stdout
    questions = json.loads(printed.splitlines()[-1])
    return [Case("GSM-Symbolic", text.partition(" Give the result")[0]) for text in questions]


def reworded_table(methods: dict[str, Method], base: trials.Trial) -> None:
    table, benchmarks, reworded = Table(methods), data.benchmarks(), trials.reworded(base)
    code = [case for case in data.code_rephrasings(benchmarks) if case.group != "rephrased HumanEval"]
    leaks = reworded.leaks + code + symbolic_twins()
    table.run(base.items, leaks + reworded.clean)
    table.rows_by_group(leaks, DROPPED)
    table.rows_by_group(reworded.clean, DROPPED, "clean {}")
    for trial in (
        trials.competition(base),
        trials.answered(),
        trials.other_competition(),
        trials.prose(base),
        *trials.programming()[2:4],
        *trials.subjects(),
    ):
        table.run(trial.items, trial.leaks + trial.clean)
        table.rows_by_group(trial.leaks, DROPPED, f"{trial.name}: {{}}")
        table.row(f"{trial.name}: clean", trial.clean, DROPPED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    peers.add_options(parser)
    parser.add_argument("--no-embeddings", action="store_true")
    parser.add_argument("--cache", type=Path, default=Path("build/bench-cache"))
    options = parser.parse_args()
    own: dict[str, Method] = {"Without embeddings": partial(ours, None)}
    if not options.no_embeddings:
        own["With"] = partial(ours, Embedder("english", options.cache))
    others: dict[str, Method] = {
        "Any 8-gram": partial(peer, peers.any_eight_gram),
        "Tülu": partial(peer, peers.tulu),
    }
    for name in peers.INSTALLED if options.peer_python else ():
        others[name] = partial(peer, partial(peers.removed_by, name, options))

    base, benchmarks = trials.standard(), data.benchmarks()
    copies, twins = data.copies(benchmarks), data.twins(benchmarks)
    table = Table(own | others)
    table.run(base.items, copies + twins + base.leaks + base.clean)
    table.rows_by_group(copies + base.leaks, CONTAMINATED)
    table.rows_by_group(twins, DROPPED, "{} (either verdict)")
    table.row("clean, called `contaminated`", base.clean, CONTAMINATED)
    maths = [case for case in base.clean if case.group == "math train"]
    table.row("MATH train, called `benchmark_twin`", maths, ("benchmark_twin",))
    table.row("clean, dropped for either reason", base.clean, DROPPED)
    table.row("clean, doubtful", base.clean, ("doubtful",))
    table.rows_by_group(base.leaks, (*DROPPED, "doubtful"), "{}, dropped or doubtful")
    large = trials.large(base)
    table.run(large.items, large.clean)
    table.row(f"clean, `contaminated` by {len(large.items):,} items", large.clean, CONTAMINATED)

    reworded_table(own, base)

    table = Table(own)
    for trial in trials.unusual(base):
        table.run(trial.items, trial.leaks + trial.clean)
        table.row(f"{trial.name}: clean, `contaminated`", trial.clean, CONTAMINATED)
        if sum(case.held_out for case in trial.leaks) >= 50:
            table.row(f"{trial.name}: rephrased", trial.leaks, CONTAMINATED)

    if not options.no_embeddings:
        translated = trials.translated(base)
        table = Table({"Multilingual": partial(ours, Embedder("multilingual", options.cache))} | others)
        table.run(translated.items, translated.leaks + translated.clean)
        table.row("MGSM, all", translated.leaks, CONTAMINATED)
        table.rows_by_group(translated.leaks, CONTAMINATED)
        table.row("clean, called `contaminated`", translated.clean, CONTAMINATED)
        originals = {case.item for case in translated.leaks}
        table.run([item for item in translated.items if item not in originals], translated.leaks)
        table.row("MGSM, with its originals out of the index", translated.leaks, CONTAMINATED)


if __name__ == "__main__":
    main()
