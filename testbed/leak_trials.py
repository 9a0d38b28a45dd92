"""Indexes, each with the leaks and the clean rows that are matched against it."""

import random
from dataclasses import dataclass, field, replace
from itertools import product

from testbed import leak_cases as data
from testbed.leak_cases import Case, Item
from testbed.public_data import records


@dataclass
class Trial:
    name: str
    items: list[Item]
    clean: list[Case]
    leaks: list[Case] = field(default_factory=list)


def standard() -> Trial:
    benchmarks = data.benchmarks()
    rephrased = data.rephrasings(benchmarks)
    items = [item for rows in benchmarks.values() for item in rows]
    return Trial("standard", items, data.clean_rows(), rephrased + data.dressed(rephrased))


def _split(name: str, rows: list[Case], beside: list[Item]) -> Trial:
    """Every second row becomes an item."""
    moved = [Item(case.group, number, case.text) for number, case in enumerate(rows[::2])]
    return Trial(name, beside + moved, rows[1::2])


def large(base: Trial) -> Trial:
    training = [case for case in base.clean if case.group.endswith("train")]
    trial = _split("large index", training, base.items)
    trial.leaks = base.leaks
    others = [case for case in base.clean if not case.group.endswith("train")]
    trial.items += [Item(case.group, number, case.text) for number, case in enumerate(others[::8])]
    trial.clean += [case for number, case in enumerate(others) if number % 8]
    return trial


def translated(base: Trial) -> Trial:
    return Trial("translations", base.items, base.clean[::12], data.translations(data.benchmarks()))


def reworded(base: Trial) -> Trial:
    """The standard index, with the leaks that were written or edited for this project, and with code."""
    items = data.benchmarks()
    leaks = data.written("math500_rephrased", items["math500"]) + data.reworded_twins(items)
    for subject in ("abstract_algebra", "sociology"):
        leaks += data.written(f"{subject}_rephrased", items[subject])
    # Clean rows by the same writers, so that their style cannot pass for a sign of a leak.
    alike = [
        Case(case.group, case.text) for case in data.written("math_train_rephrased", data.math_train_items())
    ]
    return Trial("reworded", base.items, data.programming_rows() + alike, leaks + data.edited(items))


def competition(base: Trial) -> Trial:
    """Every prompt is near some item."""
    items = data.benchmarks()
    clean = [case for case in base.clean if case.group == "math train"]
    return Trial(
        "MATH-500 alone", items["math500"], clean, data.written("math500_rephrased", items["math500"])
    )


def answered() -> Trial:
    """The same with each problem's short answer, as a pool for RL has it."""
    rows = records("math500/test.jsonl.gz")
    items = [replace(item, answer=rows[item.number]["answer"]) for item in data.benchmarks()["math500"]]
    leaks = [replace(case, answer=case.item.answer) for case in data.written("math500_rephrased", items)]
    clean = {Case("math train", item.text, answer=item.answer): None for item in data.math_train_items()}
    return Trial("MATH-500 with answers", items, [*clean], leaks)


def other_competition() -> Trial:
    """Some of MATH train as the items, against more of it and against the leaks of other items."""
    problems = data.math_train_items()
    leaks = data.written("math_train_rephrased", problems)
    items = {case.item: None for case in leaks}
    clean = [Case("math train", item.text) for item in problems[::3] if item not in items]
    return Trial(
        "MATH train", [*items], clean + data.written("math500_rephrased", data.benchmarks()["math500"]), leaks
    )


def prose(base: Trial) -> Trial:
    """Questions and instructions without formulas. A quarter are left out, so their leaks are clean."""
    sets = data.prose_items()
    written = [case for name, items in sets.items() for case in data.written(f"{name}_rephrased", items)]
    everything = [item for items in sets.values() for item in items]
    items, texts = [item for item in everything if item.number % 4], {item.text for item in everything}
    clean = [case for case in base.clean if case.group == "instructions" and case.text not in texts]
    clean += [case for case in written if case.item not in items]
    return Trial("prose", items, clean, [case for case in written if case.item in items])


def programming() -> list[Trial]:
    """HumanEval with its solutions and tests, without them, less each third, and in small parts."""
    benchmarks = data.benchmarks()
    items, leaks, clean = benchmarks["humaneval"], data.code_rephrasings(benchmarks), data.programming_rows()
    bare = {item: replace(item, code=None) for item in items}
    bare_leaks = [replace(case, item=bare[case.item]) for case in leaks]
    trials = [
        Trial("HumanEval", items, clean, leaks),
        Trial("its prompts alone", [*bare.values()], clean, bare_leaks),
    ]
    small, contest = data.small_tasks(), data.leetcode_items()
    retold = data.written("leetcode_rephrased", contest)
    chosen = {*contest[::8], *(case.item for case in retold)}
    others = [Case("LeetCode", item.text) for item in contest[1::3] if item not in chosen]
    trials += [
        Trial("small tasks", [case.item for case in small], leaks[: 2 * len(items)], small),
        Trial("LeetCode", [item for item in contest if item in chosen], others + small, retold),
    ]
    for third, whole in product(range(3), (trials[0], trials[2])):
        out = [case for case in whole.leaks if case.item.number % 3 == third]
        rest = [item for item in whole.items if item.number % 3 != third]
        trials.append(Trial(f"{whole.name} less third {third}", rest, out))
    for first in (0, 5, 11):
        few = items[first::16]
        trials.append(
            Trial(f"every 16th from {first}", few, [case for case in leaks if case.item not in few])
        )
    return trials


def subjects() -> list[Trial]:
    """Half of an MMLU subject against the other half: different questions in a few shared stems."""
    items = data.benchmarks()
    return [
        Trial(subject, items[subject][::2], [Case("MMLU", item.text) for item in items[subject][1::2]])
        for subject in ("abstract_algebra", "sociology")
    ]


def unusual(base: Trial) -> list[Trial]:
    """Indexes unlike the standard one, against which a rule must hold too."""
    choice = random.Random(2)
    trials = []
    for part, size in enumerate((20, 60, 200)):
        items = choice.sample(base.items, size)
        leaks = [case for case in base.leaks if case.item in items]
        trials.append(Trial(f"{size} items", items, base.clean[part::3], leaks))

    items = [item for item in base.items if item.benchmark == "gsm8k"][:200]
    wrapped = {item: replace(item, question=data.templated(item.question)) for item in items}
    clean = [Case(case.group, data.templated(case.text)) for case in base.clean[:400]]
    leaks = [
        Case(case.group, data.templated(case.text), wrapped[case.item])
        for case in base.leaks
        if case.item in wrapped and case.group == "rephrased GSM8K"
    ]
    trials.append(Trial("one instruction before all", list(wrapped.values()), clean, leaks))

    instructions = [case for case in base.clean if case.group == "instructions"]
    trials.append(_split("instructions", instructions, []))
    trials.append(_split("instructions, halves exchanged", instructions[1:], []))
    trials.append(_split("long texts", [Case("long", text) for text in data.long_texts()], []))
    for language in ("zh", "ru", "de"):
        rows = [case for case in data.translations(data.benchmarks()) if case.group.endswith(language)]
        trials.append(_split(f"MGSM {language}", [replace(case, item=None) for case in rows], []))
    return trials
