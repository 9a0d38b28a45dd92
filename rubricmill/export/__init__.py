"""The dataset: shards, their manifest and card, and the gates that they must pass."""

from rubricmill.export.gates import GATES
from rubricmill.export.stage import Shards

__all__ = ["GATES", "Shards"]
