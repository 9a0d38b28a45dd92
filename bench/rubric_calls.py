"""Model calls for an open-ended prompt at 8 rollouts, the rollouts and the difficulty stage included.

python -m bench.rubric_calls [--prompts 100] [--error 0.1]
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from bench.rubric_filters import MET_BY_ANYTHING, MISALIGNED, RULES, open_prompts
from testbed.builds import build_of, served_by
from testbed.model_server import ModelServer
from testbed.simulated_model import FACETS, PITFALL, SimulatedModel, criterion

TOO_EASY = "Offers at least a starting point."


def measure(folder, prompts, error, effort, flawed):
    """Calls a prompt, by stage. A flawed draft always needs filtering and a split, which is the dear case."""
    *usual, hardest = FACETS
    criteria = [*map(criterion, usual), criterion(PITFALL, "pitfall")]
    if flawed:
        criteria = [*criteria[1:], *map(criterion, [TOO_EASY, MISALIGNED, MET_BY_ANYTHING])]
    revision = {"remove": [], "add": [criterion(hardest, replaces=6), criterion(usual[0], replaces=6)]}
    model = SimulatedModel(error=error, criteria=criteria, rules=RULES, revision=revision)
    # The trial is paid for once a judge, not once a prompt.
    rubrics = {"effort": effort, "trial": {"cases": 0}}
    with ModelServer(model) as server:
        build = build_of(folder, open_prompts(prompts), models=served_by(server), rubrics=rubrics)
        build.run(until="difficulty")
    calls = Counter()
    for usage in build.context.models.usage():
        calls[usage.stage] += usage.calls / prompts
    return dict(
        calls,
        total=len(server.requests) / prompts,
        shipped=build.context.table("rubric_results").rows / prompts,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prompts", type=int, default=100)
    parser.add_argument("--error", type=float, default=0.1)
    arguments = parser.parse_args()
    for effort in ("default", "quick"):
        for flawed in (False, True):
            with tempfile.TemporaryDirectory() as folder:
                calls = measure(Path(folder), arguments.prompts, arguments.error, effort, flawed)
            figures = "  ".join(f"{stage} {count:.2f}" for stage, count in calls.items())
            print(f"{effort}, {'flawed' if flawed else 'sound'} drafts: {figures}")


if __name__ == "__main__":
    main()
