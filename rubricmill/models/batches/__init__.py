"""Batch mode: a request that is not cached is queued, and its row waits for a later run."""
