"""Instructions that code can check, such as IFEval's."""

from rubricmill.verifiers.checks import catalogue, follows

__all__ = ["catalogue", "follows"]
