"""How rubrics are written and tested."""

from rubricmill.recipe.section import Section


class Rubrics(Section):
    pass


class SourceRubrics(Section):
    pass
