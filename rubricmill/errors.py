"""The errors that rubricmill raises."""

from rubricmill.core.errors import InputError, ModelError, RubricmillError, RunError

__all__ = ["InputError", "ModelError", "RubricmillError", "RunError"]
