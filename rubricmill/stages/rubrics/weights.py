"""Weights: the tier's, a little less for criteria that rise and fall together."""

import math
from collections.abc import Mapping, Sequence
from statistics import StatisticsError, correlation

from rubricmill.core.records import Tier

TIER_WEIGHTS: dict[Tier, float] = {"essential": 1.0, "important": 0.7, "optional": 0.3}
# Narrow enough that no correction lifts a criterion above one of a higher tier.
_LEAST_FACTOR, _GREATEST_FACTOR = 0.85, 1.18
# A correlation seen on n responses is believed by (n - 2) / (n + this): on two, all criteria correlate.
_DOUBT = 4


def corrected_weights(tiers: Sequence[Tier], rows: Sequence[Mapping[str, float]]) -> list[float]:
    """`rows` has each criterion's credit on each response.

    One of k criteria with correlation r is divided by sqrt(1 + (k - 1) r), which is what whitening by the
    covariance (RRD) gives, but needs no inverse. Weight moves only among criteria that vary, so a
    constant one neither gains nor loses.
    """
    weights = [TIER_WEIGHTS[tier] for tier in tiers]
    varying = [index for index, row in enumerate(rows) if len(set(row.values())) > 1]
    factors = {
        index: 1
        / math.sqrt(1 + sum(_overlap(rows[index], rows[other]) for other in varying if other != index))
        for index in varying
    }
    if factors:
        scale = sum(weights[index] for index in varying) / sum(weights[i] * f for i, f in factors.items())
        for index, factor in factors.items():
            weights[index] *= min(max(factor * scale, _LEAST_FACTOR), _GREATEST_FACTOR)
    return [round(weight, 3) for weight in weights]


def _overlap(first: Mapping[str, float], second: Mapping[str, float]) -> float:
    keys = [key for key in first if key in second]
    try:
        seen = correlation([first[key] for key in keys], [second[key] for key in keys])
    except StatisticsError:
        return 0.0
    return max(seen, 0.0) * (len(keys) - 2) / (len(keys) + _DOUBT)
