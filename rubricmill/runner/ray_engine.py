"""The part-by-part work on a Ray cluster, with the functions that the local engine calls."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from rubricmill.core.errors import InputError, RubricmillError, RunError
from rubricmill.core.workspace import Workspace
from rubricmill.recipe import Recipe
from rubricmill.runner.context import Context
from rubricmill.runner.pieces import store_parts
from rubricmill.runner.stage import RowStage, Screened, SourceStage, Stage, Unit
from rubricmill.runner.tables import Piece

# How often a part is started again after its worker has died.
RETRIES = 4

Blueprint = tuple[type[Stage], Recipe, int | None, Workspace]


def _blueprint(stage: Stage) -> Blueprint:
    return type(stage), stage.recipe, stage.context.limit, stage.context.workspace


def _rebuilt(blueprint: Blueprint) -> Any:
    stage_class, recipe, limit, workspace = blueprint
    if not workspace.cache.is_dir():
        raise InputError(
            f"A Ray node cannot see {workspace.output}. Put `output` on storage that all nodes share."
        )
    context = Context(recipe, limit)
    context.workspace = workspace
    return stage_class(context)


def _read(blueprint: Blueprint, unit: Unit, key: str | None) -> Piece:
    stage = _rebuilt(blueprint)
    return store_parts(stage, key, stage.read(unit))


class _Screener:
    """An actor, so that the benchmark index and the embedding model are loaded once for many parts."""

    def __init__(self, blueprint: Blueprint) -> None:
        self._blueprint = blueprint
        self._stage: RowStage | None = None

    def screen(self, prompts: pl.DataFrame) -> Screened:
        self._stage = self._stage or _rebuilt(self._blueprint)
        return self._stage.screen(prompts)


class RayEngine:
    def __init__(self, address: str) -> None:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            import ray
        except ImportError:
            raise InputError("`engine: ray` needs Ray. Install rubricmill with its `ray` extra.") from None
        self._ray = ray
        try:
            ray.init(address=address, ignore_reinit_error=True, log_to_driver=False, logging_level="ERROR")
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Ray cluster answers at `{address}`: {error} "
                "Start one with `ray start --head`, or set `ray.address`."
            ) from None
        resources = ray.cluster_resources()
        self._gpus = int(resources.get("GPU", 0))
        self.width = max(int(resources.get("CPU", 1)), 1)
        self._screening: Stage | None = None
        self._load: dict[Any, int] = {}

    def read(self, stage: SourceStage, units: Sequence[tuple[Unit, str | None]]) -> Iterator[Piece]:
        task = self._ray.remote(_read).options(max_retries=RETRIES, scheduling_strategy="SPREAD")
        for result in [task.remote(_blueprint(stage), unit, key) for unit, key in units]:
            try:
                yield self._ray.get(result)
            except self._ray.exceptions.RayError as error:
                raise _local_error(error) from None

    async def screen(self, stage: RowStage, prompts: pl.DataFrame) -> Screened:
        actor = self._least_busy(stage)
        self._load[actor] += 1
        try:
            screened: Screened = await asyncio.wrap_future(actor.screen.remote(prompts).future())
        except self._ray.exceptions.RayError as error:
            raise _local_error(error) from None
        finally:
            self._load[actor] -= 1
        return screened

    def close(self) -> None:
        self._ray.shutdown()

    def _least_busy(self, stage: RowStage) -> Any:
        if stage is not self._screening:
            for actor in self._load:
                self._ray.kill(actor)
            self._screening, self._load = stage, {}
        gpu = bool(self._gpus and stage.uses_gpu)
        if all(self._load.values()) and len(self._load) < (self._gpus if gpu else self.width):
            # No CPU is reserved, so that an actor can always start again on the nodes that are left.
            options = {"num_cpus": 0, "num_gpus": int(gpu), "scheduling_strategy": "SPREAD"}
            screener = self._ray.remote(_Screener).options(
                max_restarts=-1, max_task_retries=RETRIES, **options
            )
            self._load[screener.remote(_blueprint(stage))] = 0
        return min(self._load, key=self._load.__getitem__)


def _local_error(error: Exception) -> RubricmillError:
    cause = getattr(error, "cause", None)
    if isinstance(cause, RubricmillError):
        return cause
    return RunError(f"Ray could not finish a part: {error}\nThe same command goes on from here.")
