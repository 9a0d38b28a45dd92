"""Publishing `dataset/` to the Hugging Face Hub: one commit, then a tag."""

from rubricmill.publish.access import check_access
from rubricmill.publish.push import Published, publish

__all__ = ["Published", "check_access", "publish"]
