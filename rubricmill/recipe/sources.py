"""Where prompts come from, and which of them are let in."""

from rubricmill.recipe.section import Section


class Source(Section):
    pass


class Filters(Section):
    pass
