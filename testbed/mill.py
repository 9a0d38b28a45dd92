"""Builds up to the tested rubrics, in one folder and against one server."""

import shutil

import polars as pl
import yaml

from rubricmill.core.project import project_root
from testbed.builds import build_of, served_by
from testbed.model_server import ModelServer
from testbed.simulated_model import SimulatedModel


class Mill:
    def __init__(self, folder):
        self.folder = folder
        self.model = SimulatedModel()
        self.server = ModelServer(lambda body: self.model(body))

    def build(self, rows, model=None, *, until="rubrics", models=None, **keys):
        self.model = model or self.model
        keys["rubrics"] = {"trial": {"cases": 0, "pairs": 0}} | keys.get("rubrics", {})
        self.last = build_of(self.folder, rows, models=served_by(self.server) | (models or {}), **keys)
        return self.last.run(until=until)

    def rows(self, table, **where):
        rows = self.last.context.table(table).scan()
        return (
            rows.filter(*(pl.col(name) == value for name, value in where.items()), True).collect().to_dicts()
        )

    def facts(self, stage="rubrics"):
        return self.last.context.store.index(stage).facts

    def asked(self, shape):
        """The text of each request for a reply of that shape."""
        return [
            body["messages"][0]["content"]
            for body in self.server.requests
            if body.get("response_format", {}).get("json_schema", {}).get("name") == shape
        ]

    def example(self, name):
        """Copy an example into the folder, and return its recipe's keys, less those that name a model."""
        shutil.copytree(project_root() / "pipelines" / "examples" / name, self.folder, dirs_exist_ok=True)
        keys = yaml.safe_load((self.folder / "recipe.yaml").read_text("utf-8"))
        del keys["models"]
        keys.get("rubrics", {}).pop("embedding_model", None)
        return keys | {"rubrics": {"effort": "quick"} | keys.get("rubrics", {})}
