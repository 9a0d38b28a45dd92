"""`report.html`: one page, with all that it needs inside, that says what a build did and why."""

from rubricmill.workbench.report.render import write_report

__all__ = ["write_report"]
