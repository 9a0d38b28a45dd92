"""The demo's folder, and what it shows of the build there."""

from rubricmill.build import Build
from rubricmill.workbench.demo.folder import edited_files, prepare
from rubricmill.workbench.demo.prompt_scenes import broken_reward, grown_problem, leak, measured_difficulty
from rubricmill.workbench.demo.rubric_scenes import rubric_scenes
from rubricmill.workbench.demo.scene import Columns, Scene

__all__ = ["Columns", "Scene", "edited_files", "prepare", "scenes_of"]


def scenes_of(build: Build, *, written: bool) -> list[Scene]:
    """With `written`, the last shows a rubric that the build's writer wrote."""
    of_prompts = [scene(build) for scene in (leak, broken_reward, measured_difficulty, grown_problem)]
    return [*of_prompts, *rubric_scenes(build, written=written)]
