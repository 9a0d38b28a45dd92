"""The models of a build, and what it may spend on them."""

from rubricmill.recipe.section import Section


class ModelRoles(Section):
    pass


class Budget(Section):
    pass
