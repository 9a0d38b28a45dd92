"""A response's code against its tests, under bubblewrap."""

from rubricmill.sandbox.code_tests import FORMAT_INSTRUCTION, check_sandbox, share_passed

__all__ = ["FORMAT_INSTRUCTION", "check_sandbox", "share_passed"]
