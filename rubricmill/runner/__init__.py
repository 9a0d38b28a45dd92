"""The stage runner: it alone stores results, skips what it has, and writes the ledger."""
