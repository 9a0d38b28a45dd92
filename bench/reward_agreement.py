"""How often checks, answers and code tests agree with the verdicts in the public data.

python -m bench.reward_agreement [--limit N] [--show]
"""

import argparse
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from bench.public_data import DATA, RANDOM_IFEVAL_KEYS, records
from rubricmill.core.records import CodeTests
from rubricmill.verifiers import answers, checks, programs


def ifeval(data, limit=None):
    """Like the others, yields (our verdict, theirs, the kind of case, what to show on a disagreement)."""
    prompts = {row["prompt"]: row for row in records(data / "ifeval" / "input_data.jsonl.gz")}
    for path in sorted((data / "ifeval" / "verdicts").iterdir()):
        for row in records(path, limit):
            prompt = prompts[row["prompt"]]
            if prompt["key"] in RANDOM_IFEVAL_KEYS:
                continue
            rules = zip(prompt["instruction_id_list"], prompt["kwargs"], strict=True)
            for (name, arguments), theirs in zip(rules, row["follow_instruction_list"], strict=True):
                yield (
                    checks.follows(name, row["response"], **arguments),
                    theirs,
                    name,
                    (arguments, row["response"]),
                )


def gsm8k(data, limit=None):
    for row in records(data / "gsm8k" / "example_model_solutions.jsonl.gz", limit):
        answer = row["ground_truth"].rpartition("A: ")[2]
        for model, given in row.items():
            if isinstance(given, dict):
                ours = answers.matches(given["solution"], answer)
                yield ours, given["is_correct"], model, (answer, given["solution"])


def math_rollouts(data, limit=None, column="gt"):
    """`gt` is the answer that the data's own grader was given."""
    for row in records(data / "math_rollouts" / "math_cot_100.jsonl.gz", limit):
        for response, theirs in zip(row["response"], row["score"], strict=True):
            yield answers.matches(response, row[column]), theirs, row["idx"], (row[column], response)


def math_rollouts_as_written(data, limit=None):
    """With each answer as MATH wrote it, before that grader's clean-up."""
    return math_rollouts(data, limit, "answer")


def humaneval(data, limit=None):
    """Each solution must pass, and an empty body must fail."""

    def verdict(case):
        row, body, theirs = case
        tests = CodeTests(preamble=row["prompt"], asserts=[row["test"]], entry_point=row["entry_point"])
        return programs.share_passed(body, tests) == 1, theirs, row["task_id"], (row["entry_point"], body)

    rows = records(data / "humaneval" / "HumanEval.jsonl.gz", limit)
    cases = [(row, row["canonical_solution"], True) for row in rows] + [
        (row, "    pass\n", False) for row in rows
    ]
    with ThreadPoolExecutor() as pool:
        yield from pool.map(verdict, cases)


SETS = {
    verdicts.__name__: verdicts
    for verdicts in (ifeval, gsm8k, math_rollouts, math_rollouts_as_written, humaneval)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(SETS), help=f"of {', '.join(SETS)}")
    parser.add_argument("--limit", type=int, help="rows of each file")
    parser.add_argument("--show", action="store_true", help="print each disagreement")
    options = parser.parse_args()
    for name in options.sets:
        started = time.perf_counter()
        results = list(SETS[name](DATA, options.limit))
        seconds = time.perf_counter() - started
        differing = [result for result in results if result[0] != result[1]]
        agreed = len(results) - len(differing)
        print(f"{name}: {agreed} of {len(results)} agree ({agreed / len(results):.2%}), in {seconds:.1f} s")
        for (kind, ours), count in sorted(Counter((kind, ours) for ours, _, kind, _ in differing).items()):
            print(f"  {kind}: {count} that we {'pass' if ours else 'fail'}")
        for ours, _, kind, (given, response) in sorted(differing, key=lambda d: d[2]) if options.show else ():
            print(f"  ours={ours} {kind} {given} {response[:120]!r} ... {response[-200:]!r}")


if __name__ == "__main__":
    main()
