"""Routing: whether code or a judge scores a prompt, its domain, and the prompt that the policy sees."""

from rubricmill.stages.routing.stage import RoutedPrompts

__all__ = ["RoutedPrompts"]
