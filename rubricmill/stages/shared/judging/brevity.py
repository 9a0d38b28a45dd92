"""Small embedded models are asked for less: they cannot rate a list or quote a prompt, and are slow."""

import re

from rubricmill.models import Models
from rubricmill.recipe.models import Role

_CAPABLE_BILLIONS = 3
# The embedded backend's own limit is meant for the smallest models.
_FULL_REPLY_TOKENS = 2048


def needs_brevity(models: Models, role: Role) -> bool:
    """True for an embedded model, unless its name gives it some billions of parameters."""
    billions = re.findall(r"(\d+(?:\.\d+)?)b\b", models.name(role).lower())
    return models.embedded(role) and max(map(float, billions), default=0) < _CAPABLE_BILLIONS


def reply_limit(models: Models, role: Role) -> int | None:
    return _FULL_REPLY_TOKENS if models.embedded(role) and not needs_brevity(models, role) else None
