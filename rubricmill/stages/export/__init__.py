"""The dataset: shards, their manifest and card, and the gates that they must pass."""

from rubricmill.stages.export.gates import GATES
from rubricmill.stages.export.stage import Shards

__all__ = ["GATES", "Shards"]
