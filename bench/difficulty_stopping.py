"""What stopping early saves and costs against a fixed number of rollouts.

The figures are exact expectations over every sequence of outcomes, for pools of known pass rates.
"""

import argparse
from collections import defaultdict

import numpy as np

from rubricmill.stages.difficulty.stopping import stopping_rule
from testbed.public_data import DATA, RANDOM_IFEVAL_KEYS, records
from testbed.stopping import outcome, spread

LEAST_SAVED, MOST_LOST = 0.40, 0.02


def ifeval_rates():
    verdicts = defaultdict(list)
    for path in sorted((DATA / "ifeval" / "verdicts").glob("*.jsonl.gz")):
        for row in records(path):
            verdicts[row["prompt"]].append(row["follow_all_instructions"])
    prompts = [
        row["prompt"] for row in records("ifeval/input_data.jsonl.gz") if row["key"] not in RANDOM_IFEVAL_KEYS
    ]
    return np.array([np.mean(verdicts[prompt]) for prompt in prompts if len(verdicts[prompt]) == 8])


def gsm8k_rates():
    rows = records("gsm8k/example_model_solutions.jsonl.gz")
    return np.array([np.mean([v["is_correct"] for v in row.values() if isinstance(v, dict)]) for row in rows])


def math_rates():
    return np.array([np.mean(row["score"]) for row in records("math_rollouts/math_cot_100.jsonl.gz")])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rollouts", type=int, default=16)
    parser.add_argument("--keep", type=float, nargs=2, default=(0.1, 0.9))
    options = parser.parse_args()
    most, keep = options.rollouts, tuple(options.keep)
    pools = {
        "IFEval, 8 models": ifeval_rates(),
        "GSM8K, 4 models": gsm8k_rates(),
        "U-shaped, Beta(0.5, 0.5)": spread(0.5, 0.5),
        "U-shaped, Beta(0.3, 0.3)": spread(0.3, 0.3),
        "U-shaped, Beta(0.1, 0.1)": spread(0.1, 0.1),
        "mostly easy, Beta(1.5, 0.4)": spread(1.5, 0.4),
        "uniform": spread(1, 1),
        "MATH, 8 rollouts of one model": math_rates(),
    }
    print(f"{'pass rates':<32} prompts rollouts  saved  found  fixed points  target")
    for name, rates in pools.items():
        calls, right = outcome(stopping_rule(most, keep).still_needed, rates, keep)
        _, fixed = outcome(lambda passes, rollouts: most - rollouts, rates, keep)
        saved = 1 - calls / most
        met = saved >= LEAST_SAVED and fixed - right <= MOST_LOST
        print(
            f"{name:<32}{len(rates):>8}{calls:>9.1f}{saved:>7.0%}{right:>7.1%}{fixed:>7.1%}"
            f"{100 * (right - fixed):>+7.1f}  {'met' if met else 'missed'}"
        )


if __name__ == "__main__":
    main()
