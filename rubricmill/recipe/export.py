"""The dataset, its gates and where it is published."""

from rubricmill.recipe.section import Section


class Export(Section):
    pass


class Gates(Section):
    pass


class Publish(Section):
    pass
