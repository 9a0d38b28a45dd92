"""How copies are merged."""

from rubricmill.recipe.section import Section


class Deduplicate(Section):
    pass
