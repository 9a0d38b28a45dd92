"""What the user has besides prompts. Each is one more input to the same writer and the same tests."""

from rubricmill.stages.rubrics.inputs.loading import Inputs, SourceInputs

__all__ = ["Inputs", "SourceInputs"]
