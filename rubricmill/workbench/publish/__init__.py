"""Publishing `dataset/` to the Hugging Face Hub: one commit, then a tag."""

from rubricmill.workbench.publish.access import check_access
from rubricmill.workbench.publish.push import publish

__all__ = ["check_access", "publish"]
