"""House rules drafted from the user's preference pairs (AutoRule), and measured on pairs held out."""

from rubricmill.workbench.house_rules.drafting import DraftedRules, draft_rules
from rubricmill.workbench.house_rules.file import write_rules

__all__ = ["DraftedRules", "draft_rules", "write_rules"]
