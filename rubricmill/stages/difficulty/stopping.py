"""When to stop sampling a prompt: the cheapest rule that finds the true band nearly as often as all rollouts.

Backward induction over (rollouts, passes) gives the best rule for any price of a rollout, and bisection
finds the highest price whose rule gives up no more than TOLERANCE. The prior is fixed, not learned from the
pool, so no prompt's result depends on another's.
"""

from functools import cache

import numpy as np

from rubricmill.stages.difficulty.posterior import PRIOR, Keep

TOLERANCE = 0.015
FULL_TOLERANCE_FROM = 16
"""With fewer rollouts there is less to save, and the tolerance shrinks in proportion."""
FEWEST = 3


class StoppingRule:
    def __init__(self, most: int, keep: Keep) -> None:
        self.most = most
        self._right = [_chance_of_right_band(rollouts, keep) for rollouts in range(most + 1)]
        _, best = self._solve(price=-1.0)
        good_enough = best - TOLERANCE * min(most / FULL_TOLERANCE_FROM, 1)
        cheap, dear = 0.0, 1.0
        for _ in range(24):
            price = (cheap + dear) / 2
            cheap, dear = (price, dear) if self._solve(price)[1] >= good_enough else (cheap, price)
        self._stops, _ = self._solve(cheap)

    def still_needed(self, passes: int, rollouts: int) -> int:
        """How many rollouts must come before any outcome could settle the band, so none is drawn in vain."""
        for more in range(self.most - rollouts):
            if self._stops[rollouts + more][passes : passes + more + 1].any():
                return more
        return max(self.most - rollouts, 0)

    def _solve(self, price: float) -> tuple[list[np.ndarray], float]:
        """Where the best rule at this price stops, and how often it is right."""
        worth = right = self._right[self.most]
        stops = [np.ones(self.most + 1, dtype=bool)]
        for rollouts in reversed(range(self.most)):
            passing = (np.arange(rollouts + 1) + PRIOR) / (rollouts + 2 * PRIOR)
            going_on = passing * worth[1:] + (1 - passing) * worth[:-1] - price
            now = self._right[rollouts]
            stop = (now >= going_on) & (rollouts >= FEWEST)
            worth = np.where(stop, now, going_on)
            right = np.where(stop, now, passing * right[1:] + (1 - passing) * right[:-1])
            stops.append(stop)
        return stops[::-1], float(right[0])


def _chance_of_right_band(rollouts: int, keep: Keep) -> np.ndarray:
    """For each count of passes: that the true pass rate lies in the band of the observed one."""
    from scipy.special import betainc

    passes = np.arange(rollouts + 1)
    below_low, below_high = (betainc(passes + PRIOR, rollouts - passes + PRIOR, edge) for edge in keep)
    rate = passes / max(rollouts, 1)
    outside = np.where(rate < keep[0], below_low, 1 - below_high)
    return np.asarray(np.where((keep[0] <= rate) & (rate <= keep[1]), below_high - below_low, outside))


stopping_rule = cache(StoppingRule)
