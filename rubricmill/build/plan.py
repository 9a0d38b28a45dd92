"""What a build would spend: a dry run on the reply cache, then estimates for the prompts that it leaves."""

import shutil
import uuid
from dataclasses import dataclass, replace
from typing import cast

import polars as pl

from rubricmill.build.estimates import needs_of, pending_prompts
from rubricmill.build.lock import build_lock
from rubricmill.build.session import Build
from rubricmill.build.stages import PAID_STAGES, stages_until
from rubricmill.core.workspace import Workspace
from rubricmill.models import CallEstimate, Cost
from rubricmill.runner.ledger import FunnelStep
from rubricmill.runner.memo import Attempt
from rubricmill.runner.run import run_stage
from rubricmill.runner.stage import RowStage

# Ids are hashes, so the first prompts by id are a fair sample of the rest.
SAMPLE = 2_000


@dataclass(frozen=True)
class StagePlan:
    stage: str
    prompts: int
    low: Cost
    high: Cost


@dataclass(frozen=True)
class Plan:
    stages: list[StagePlan]
    low: Cost
    high: Cost
    rounds: int
    """The most batch rounds; 0 where no role is in batch mode."""
    funnel: list[FunnelStep]


def make_plan(build: Build) -> Plan:
    """Sends no request, and leaves the tables and kept decisions as they are."""
    real = Workspace(build.recipe.path(build.recipe.output))
    scratch = real.cache / "plan"
    build.context.workspace = replace(real, scratch=scratch)
    with build_lock(real.output):
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            _copy(real, build.context.workspace)
            names = stages_until("difficulty")
            for name in names:
                build.stage(name).validate()
            attempt = Attempt(uuid.uuid4().hex, admitted_below="")
            for name in names:
                run_stage(build.stage(name), attempt, build.engine)
            for name in names:
                build.stage(name).validate_with_benchmarks()
            return _estimate(build)
        finally:
            build.context.decisions.close()
            build.engine.close()
            shutil.rmtree(scratch, ignore_errors=True)


def _copy(real: Workspace, scratch: Workspace) -> None:
    if real.decisions.exists():
        shutil.copytree(real.decisions, scratch.decisions)
    # Files here are replaced and never changed in place, so a link is as good as a copy.
    for path in (path for path in real.tables.rglob("*") if path.is_file()):
        link = scratch.tables / path.relative_to(real.tables)
        link.parent.mkdir(parents=True, exist_ok=True)
        try:
            link.hardlink_to(path)
        except OSError:
            shutil.copyfile(path, link)


def _estimate(build: Build) -> Plan:
    store, models = build.context.store, build.context.models
    stages = [cast(RowStage, build.stage(name)) for name in PAID_STAGES]
    calls: dict[str, list[CallEstimate]] = {name: [] for name in PAID_STAGES}
    prompts = dict.fromkeys(PAID_STAGES, 0.0)
    for (_,), pending in pending_prompts(store, stages).group_by(pl.col("stage")):
        sample = pending.head(SAMPLE)
        scale = pending.height / sample.height
        for _, needs in needs_of(store, stages, sample):
            for name, estimates in needs.items():
                prompts[name] += scale * any(estimate.calls_high for estimate in estimates)
                calls[name] += [
                    replace(
                        estimate, calls_low=estimate.calls_low * scale, calls_high=estimate.calls_high * scale
                    )
                    for estimate in estimates
                ]
    for stage in stages:
        if prompts[stage.name]:
            calls[stage.name] += stage.estimate_prepare()
    plans = [StagePlan(name, round(prompts[name]), *models.cost(calls[name])) for name in PAID_STAGES]
    rounds = sum(stage.rounds() for stage in stages if prompts[stage.name]) if build.batched else 0
    low, high = models.cost([estimate for estimates in calls.values() for estimate in estimates])
    return Plan(plans, low, high, rounds, build.funnel())
