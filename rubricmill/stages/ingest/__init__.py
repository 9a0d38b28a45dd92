"""The first stage: every record of every source becomes a prompt or a row of the ledger."""

from rubricmill.stages.ingest.stage import RawPrompts

__all__ = ["RawPrompts"]
