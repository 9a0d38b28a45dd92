"""The file of people's edits: exporting the rubrics to it, and changing one rubric in it."""

from rubricmill.workbench.sheet.export import write_sheet
from rubricmill.workbench.sheet.spreadsheet import write_spreadsheet

__all__ = ["write_sheet", "write_spreadsheet"]
