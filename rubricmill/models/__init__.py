"""The one way to call a model: cached, capped, and the same for a server, a batch or the embedded model."""

from rubricmill.models.budget import Cost, Usage
from rubricmill.models.calls import Reply, TooLong, gather
from rubricmill.models.client import Models, Tally
from rubricmill.models.estimates import CallEstimate
from rubricmill.recipe.models import Role

__all__ = ["CallEstimate", "Cost", "Models", "Reply", "Role", "Tally", "TooLong", "Usage", "gather"]
