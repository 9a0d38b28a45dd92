"""Responses: those that came with a prompt, the teacher's, and the policy's first rollouts."""

from rubricmill.stages.responses.stage import Responses

__all__ = ["Responses"]
