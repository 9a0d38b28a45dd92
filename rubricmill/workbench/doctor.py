"""Whether this machine can build a recipe, or train on a dataset."""

import os
import tempfile
import warnings
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from rubricmill.core.errors import Drop, InputError, Pending, RubricmillError, RunError
from rubricmill.core.records import Prompt, UniquePrompt
from rubricmill.core.text import counted
from rubricmill.recipe import Recipe
from rubricmill.recipe.decontaminate import Benchmark
from rubricmill.recipe.models import ROLES, Role
from rubricmill.reward.dataset import extra_infos, shard_files
from rubricmill.reward.judge import ask_judge
from rubricmill.reward.judge_settings import JudgeWarning, judge_models
from rubricmill.reward.outages import judge_failures
from rubricmill.reward.spec import RewardSpec, shipped_name
from rubricmill.reward.training import spec_of
from rubricmill.verifiers import Verifier, checks
from rubricmill.verifiers.files import located
from rubricmill.verifiers.kinds import allow_own_verifiers, entry_of, load, verifiers_of
from rubricmill.verifiers.programs.sandboxes import backends
from rubricmill.verifiers.readiness import require_ready
from rubricmill.verifiers.sql.databases import look_in_sources

if TYPE_CHECKING:
    from rubricmill.runner.context import Context

_SAMPLED_RECORDS = 200
_PROBED_ROWS = 20
_TRIAL_RESPONSE = "Let me think about it."


@dataclass(frozen=True)
class Finding:
    subject: str
    status: Literal["ok", "warning", "failed"]
    detail: str


class _Doubt(Exception):
    """It works, but not as it should."""


async def _finding(subject: str, probe: Callable[[], str | Awaitable[str]]) -> Finding:
    try:
        result = probe()
        return Finding(subject, "ok", result if isinstance(result, str) else await result)
    except _Doubt as doubt:
        return Finding(subject, "warning", str(doubt))
    except Drop as drop:
        return Finding(subject, "warning", f"A prompt would be dropped: {drop.detail}.")
    except Pending as pending:
        return Finding(subject, "failed", pending.detail)
    except RubricmillError as error:
        return Finding(subject, "failed", str(error))


def _ready(verifier: Verifier) -> str:
    require_ready(verifier)
    return f"it runs in the sandbox ({backends.description()})" if verifier.needs.sandbox else "it runs here"


async def _probed(recipe: Recipe, samples: list[tuple[Prompt, Verifier]]) -> str:
    """What `tested_prompts` would make of these rows."""
    from rubricmill.build.rehearsal import rehearse
    from rubricmill.core.schema import frame_of

    prompts = {prompt.id: UniquePrompt(**dict(prompt), family=prompt.id) for prompt, _ in samples}
    with _scratch_context(recipe) as context:
        drops = await rehearse(context, frame_of(UniquePrompt, prompts.values()))
    for drop in drops.sort("file", "source_row").head(1).to_dicts():
        raise _Doubt(
            f"{drops.height} of the first {len(prompts)} rows would be dropped. For one, {drop['file']}, "
            f"record {drop['source_row']}, as {drop['reason']}: {drop['detail']}"
        )
    return f"{_ready(samples[0][1].prepared(recipe.reward.sandbox))}, and its probes hold on the first rows"


def _benchmark(recipe: Recipe, benchmark: Benchmark) -> str:
    from rubricmill.stages.decontaminate import BenchmarkIndex

    with _scratch_context(recipe.model_copy(update={"benchmarks": [benchmark]})) as context:
        index = BenchmarkIndex(context)
        items = sum(part.tables[index.name].height for unit in index.units() for part in index.read(unit))
    return f"{counted(items, 'item')} can be read"


def _settings(recipe: Recipe) -> str:
    from rubricmill.build.stages import STAGES, paid_stages, stage_class
    from rubricmill.runner.ledger import GROWTH

    with _scratch_context(recipe) as context:
        for stage in (stage_class(name)(context) for name in [*paid_stages(STAGES), GROWTH]):
            stage.validate()
            stage.fingerprint()
    return "its templates, plugins and other files can be used"


@contextmanager
def _scratch_context(recipe: Recipe) -> Iterator["Context"]:
    """The output folder stays as it is, and a build may be using it."""
    from rubricmill.runner.context import Context

    with tempfile.TemporaryDirectory() as folder:
        yield Context(recipe.model_copy(update={"output": folder}))


def _writable(folder: Path) -> str:
    try:
        nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise RunError(f"Cannot write to {folder}: {error.strerror}.") from None
    return f"{folder} can be written"


async def recipe_findings(recipe: Recipe) -> AsyncIterator[Finding]:
    from rubricmill.models import Models
    from rubricmill.stages.shared.sources import prompts_at
    from rubricmill.workbench.publish import check_access

    samples: dict[str, list[tuple[Prompt, Verifier]]] = defaultdict(list)
    allow_own_verifiers(recipe)
    look_in_sources(recipe)

    def source(place: int) -> str:
        each = recipe.sources[place]
        prompts = list(islice(prompts_at(each, recipe, each.name or ""), _SAMPLED_RECORDS))
        if not prompts:
            raise InputError("It holds no prompt that can be read.")
        for prompt in prompts:
            for verifier in verifiers_of(prompt):
                samples[entry_of(verifier).name].append((prompt, verifier))
        return "its first prompts can be read"

    async def model(role: Role) -> str:
        models = Models(recipe.models, folder=recipe.folder)
        if not recipe.models.covers(role):
            raise _Doubt("not set, so a build that needs it will stop")
        if models.batched(role):
            # Outside a build the client takes no batch, so the same server is asked as a live one.
            if recipe.models.of(role).batch == "files":
                return "answered through batch files"
            live = recipe.models.of(role).model_copy(update={"batch": None})
            models = Models(recipe.models.model_copy(update={role: live}))
        async with models.session():
            await models.check([role])
        return f"`{models.name(role)}` " + ("loads" if models.embedded(role) else "is served")

    for place, each in enumerate(recipe.sources):
        yield await _finding(f"source {each.name}", partial(source, place))
    for benchmark in recipe.benchmarks:
        yield await _finding(f"benchmark {benchmark.label}", partial(_benchmark, recipe, benchmark))
    for role in ROLES:
        yield await _finding(role, partial(model, role))
    for name, found in samples.items():
        yield await _finding(f"verifier {name}", partial(_probed, recipe, found[:_PROBED_ROWS]))
    yield await _finding("recipe", partial(_settings, recipe))
    yield await _finding("output", partial(_writable, recipe.path(recipe.output)))
    if recipe.publish:
        yield await _finding("hub", partial(check_access, recipe))


async def dataset_findings(dataset: Path) -> AsyncIterator[Finding]:
    from rubricmill.reward.manifest import MANIFEST, damage

    folder = shard_files(dataset)[0].parent.parent
    judged: dict[str, RewardSpec] = {}
    kinds: dict[str, Verifier] = {}

    def shards() -> str:
        if (folder / MANIFEST).exists() and (wrong := damage(folder, only_shards=True)):
            raise InputError(f"{wrong}. Copy it again.")
        rows = 0
        for info in extra_infos(dataset):
            spec, rows = spec_of(info), rows + 1
            try:
                for entry in spec.verifiers:
                    kinds.setdefault(entry.name, verifier := load(entry))
                    verifier.check_arguments()
                    for file in verifier.shipped_files():
                        located(file)
                for check in filter(None, (criterion.check for criterion in spec.criteria)):
                    checks.validate(check)
            except ValueError as error:
                raise InputError(f"Row {spec.id}: {error}") from None
            if spec.judge:
                judged.setdefault(spec.judge.model, spec)
        return f"{rows:,} rows, each with a reward spec that this release reads"

    found = await _finding("shards", shards)
    yield found
    for name, verifier in kinds.items():
        yield await _finding(f"verifier {name}", partial(_ready, verifier))
    for spec in judged.values():
        yield await _finding("judge", partial(_judge, spec))
    if not judged and found.status == "ok":
        yield Finding("judge", "ok", "no row needs one")
    if logs := os.environ.get("RUBRICMILL_LOG_DIR"):
        yield await _finding("log", partial(_writable, Path(logs).expanduser()))


async def _judge(spec: RewardSpec) -> str:
    """One real grading, which shows what a list of models cannot: that its replies can be read."""
    assert spec.judge
    with warnings.catch_warnings(action="ignore", category=JudgeWarning):
        models = judge_models(spec.judge, {"judge_retries": 1})
    with judge_failures():
        async with models.session():
            await models.check(["judge"])
            await ask_judge(spec, spec.judge, _TRIAL_RESPONSE, models, 0)
    if shipped_name(models.name("judge")) != spec.judge.model:
        raise _Doubt(
            f"`{models.name('judge')}` grades, but the rubrics were tested with `{spec.judge.model}`"
        )
    return f"`{spec.judge.model}` grades a response"
