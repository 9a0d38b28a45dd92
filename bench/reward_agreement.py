"""How often checks, answers and code tests agree with the verdicts in the public data.

python -m bench.reward_agreement [--limit N] [--show]
"""

import argparse
import time
from collections import Counter

from testbed.public_data import DATA
from testbed.public_verdicts import gsm8k, humaneval, ifeval, math_rollouts, math_rollouts_as_written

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
