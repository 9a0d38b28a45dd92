"""A response's code against its tests, under bubblewrap."""

from rubricmill.sandbox.code_tests import FORMAT_INSTRUCTION, check_sandbox, share_passed
from rubricmill.sandbox.imports import missing_modules

__all__ = ["FORMAT_INSTRUCTION", "check_sandbox", "missing_modules", "share_passed"]
