"""Routing, difficulty and the choice of rows."""

from rubricmill.recipe.section import Section


class Routing(Section):
    pass


class Difficulty(Section):
    pass


class Curriculum(Section):
    pass
