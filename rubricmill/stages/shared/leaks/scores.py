"""From evidence to log odds: small models, fitted by `python -m bench.decontamination_fit`."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import polars as pl

from rubricmill.stages.shared.leaks.blas import one_thread
from rubricmill.stages.shared.leaks.features import FEATURES
from rubricmill.stages.shared.leaks.text import Floats

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
SURE = 3
"""Log odds from which a first pass needs no second opinion."""


@cache
def weights() -> dict[str, dict[str, Any]]:
    """For each model a `bias`, the `weights` of each feature, and for a network its `hidden` layer."""
    return dict(orjson.loads(WEIGHTS_FILE.read_bytes()))


def features(model: str, pairs: pl.DataFrame) -> Floats:
    return pairs.select(**FEATURES[model]).cast(pl.Float64).to_numpy()


@one_thread()
def odds_under(fitted: dict[str, Any], model: str, pairs: pl.DataFrame) -> Floats:
    """At 0 the model takes a pair for a leak."""
    matrix = np.array([fitted["weights"][name] for name in FEATURES[model]])
    summed = features(model, pairs) @ matrix
    if hidden := fitted.get("hidden"):
        summed = np.tanh(summed + hidden["biases"]) @ np.array(hidden["weights"])
    # The last bits of a matrix product depend on its other rows.
    rounded: Floats = np.round(summed + fitted["bias"], 4)
    return rounded


def odds(model: str, pairs: pl.DataFrame) -> Floats:
    return odds_under(weights()[model], model, pairs)


def least_odds(model: str) -> float:
    """From which a pair is worth the time of the pass after this one."""
    return float(weights()[model]["doubt_from"])
