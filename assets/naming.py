"""Names in Dagster, kept apart where several recipes share a deployment."""

import re
from dataclasses import dataclass

import dagster as dg


@dataclass(frozen=True)
class Names:
    prefix: str | None = None

    def of(self, name: str) -> str:
        """The name of a job, group, schedule, sensor or resource."""
        return f"{re.sub(r'[^A-Za-z0-9_]', '_', self.prefix)}_{name}" if self.prefix else name

    def key(self, asset: str) -> dg.AssetKey:
        return dg.AssetKey([self.prefix, asset] if self.prefix else [asset])

    @property
    def resource(self) -> str:
        return self.of("rubricmill")
