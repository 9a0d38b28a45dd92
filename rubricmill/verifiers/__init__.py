"""What code decides about a response."""
