"""Code tests: a response's program runs against them in a sandbox."""
