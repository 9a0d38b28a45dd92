"""The items nearest to each text, and how crowded its topic is."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

NEAREST = 2
"""Candidates for each text."""
CROWD = range(2, 6)
"""The ranks, from 0, of the views that show how crowded a topic is. The nearest item may have two."""
TEXTS_A_PRODUCT = 256
USUAL = {
    "nearness": 0.6,
    "gist": 0.3,
    "said": 0.1,
    "formula": 0.05,
    "values": 0.1,
    "concepts": 0.2,
    "phrases": 0.02,
    "named": 0.1,
    "steps": 0.15,
    "similarity": 0.35,
}
"""Stands in for the crowd where an index is too small to have one."""

Measure = NDArray[np.floating]
"""A row for each text and a column for each view."""


def weighed(measures: Mapping[str, Measure], weights: Mapping[str, float]) -> Measure:
    total = np.zeros_like(next(iter(measures.values())), np.float32)
    for name, measure in measures.items():
        total += measure * np.float32(weights[name])
    return total


def ranked(ranking: Measure) -> NDArray[np.int64]:
    """For each text the best few views, best first."""
    rest, rows, views = ranking.copy(), np.arange(len(ranking)), []
    for _ in range(min(CROWD.stop, ranking.shape[1])):
        views.append(rest.argmax(axis=1))
        rest[rows, views[-1]] = -np.inf
    return np.column_stack(views)


def crowd_of(name: str, values: Measure) -> Measure:
    """From the values of each text's `ranked` views."""
    crowd: Measure = USUAL[name] + np.maximum(values[:, CROWD.start :] - USUAL[name], 0).sum(axis=1) / len(
        CROWD
    )
    return crowd


def nearest(ranking: Measure, count: int, /, **measures: Measure) -> pl.DataFrame:
    """Each `passage`, by its row, with each nearest `view`, and every measure with its crowd."""
    views = ranked(ranking)
    passages, ranks = np.divmod(np.arange(views[:, :count].size), min(count, views.shape[1]))
    pairs = pl.DataFrame({"passage": passages, "view": views[passages, ranks]})
    for name, measure in measures.items():
        values = np.take_along_axis(measure, views, axis=1).astype(np.float64)
        pairs = pairs.with_columns(
            **{name: values[passages, ranks], f"{name}_crowd": crowd_of(name, values)[passages]}
        )
    return pairs
