"""When and where builds run."""

from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import field_validator

from rubricmill.recipe.section import Section


class Schedule(Section):
    cron: str | None = None
    """When to build, such as "0 2 * * *"."""
    timezone: str = "UTC"
    """The IANA time zone of `cron`."""
    watch_sources: bool = False
    """Also build when a source file changes."""
    publish: bool = False
    """Publish after each scheduled build that passes its gates."""

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"`{name}` is no time zone; write one such as UTC or Europe/Paris") from None
        return name


class Ray(Section):
    address: str = "auto"
    """The cluster to join. Every node must see the output folder under the same path."""
