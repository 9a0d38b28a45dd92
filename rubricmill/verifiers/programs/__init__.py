"""A response's code against its tests, under bubblewrap."""

from rubricmill.verifiers.programs.code_tests import FORMAT_INSTRUCTION, check_sandbox, share_passed
from rubricmill.verifiers.programs.imports import missing_modules

__all__ = ["FORMAT_INSTRUCTION", "check_sandbox", "missing_modules", "share_passed"]
