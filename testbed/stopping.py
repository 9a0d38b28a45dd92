"""What a stopping rule costs and finds: exact expectations for pools of known pass rates."""

import numpy as np
from scipy.stats import beta, binom

from rubricmill.stages.difficulty.posterior import band_of


def spread(a, b):
    return beta.ppf((np.arange(2000) + 0.5) / 2000, a, b)


def outcome(still_needed, rates, keep):
    """Mean rollouts a prompt, and the share of prompts whose true band is found."""
    truth = np.array([band_of(rate, keep) for rate in rates])
    reached = {(0, 0): np.ones(len(rates))}
    calls = right = 0.0
    while reached:
        rollouts, passes = state = min(reached)
        chance = reached.pop(state)
        if more := still_needed(passes, rollouts):
            for won in range(more + 1):
                after = (rollouts + more, passes + won)
                reached[after] = reached.get(after, 0) + chance * binom.pmf(won, more, rates)
        else:
            calls += rollouts * chance.mean()
            right += (chance * (truth == band_of(passes / rollouts, keep))).mean()
    return calls, right
