"""Publishing `dataset/` to the Hugging Face Hub: one commit, then a tag."""

from rubricmill.workbench.publish.push import check_access, publish

__all__ = ["check_access", "publish"]
