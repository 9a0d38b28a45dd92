"""How well the test of spread tells real differences between rollouts from a judge's noise.

Rewards are simulated: a normal quality for each rollout, and normal noise on each grade.
"""

import argparse
import asyncio
import random
from types import SimpleNamespace

from rubricmill.recipe.difficulty import Difficulty
from rubricmill.stages.difficulty.measuring import measure
from rubricmill.stages.difficulty.records import Rollout
from rubricmill.stages.difficulty.sampling import Sampler

NOISE = 0.05
SEEN_BY_WRITER = 2


class SimulatedSampler(Sampler):
    def __init__(self, spread, chance):
        models = SimpleNamespace(batched=lambda role: False, name=lambda role: "simulated")
        super().__init__(models, SimpleNamespace(id="", kind="open_ended", rendered=[]), None, 0.7)
        self.chance = chance
        self.qualities = [chance.gauss(0.5, spread) for _ in range(64)]

    def grade(self, sample):
        return self.chance.gauss(self.qualities[sample], NOISE)

    async def draw(self, count):
        for sample in range(len(self.rollouts), len(self.rollouts) + count):
            scored = {
                "reward": self.grade(sample),
                "passed": False,
                "seen_by_writer": sample < SEEN_BY_WRITER,
            }
            self.rollouts.append(Rollout(id="", sample=sample, key="", text="", **scored))

    async def regrade(self, some):
        for scored in some:
            self.rollouts[scored.sample] = scored.model_copy(update={"regraded": self.grade(scored.sample)})


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prompts", type=int, default=2000)
    prompts, settings, chance = parser.parse_args().prompts, Difficulty(), random.Random(0)
    for ratio in (0, 1, 2, 4):
        samplers = [SimulatedSampler(ratio * NOISE, chance) for _ in range(prompts)]
        results = [await measure(sampler, settings, settings.rollouts) for sampler in samplers]
        kept = sum(result.band == "keep" for result in results) / prompts
        rollouts = sum(result.rollouts for result in results) / prompts
        print(f"true spread {ratio} x the noise: {kept:.0%} kept, {rollouts:.1f} rollouts graded")


if __name__ == "__main__":
    asyncio.run(main())
