"""How a response is scored."""

from rubricmill.recipe.section import Section


class Reward(Section):
    pass
