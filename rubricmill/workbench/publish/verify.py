"""Publishing trusts no earlier step: Dagster lets `hub_dataset` run alone, past a failed check."""

from rubricmill.build.stages import STAGES
from rubricmill.core.errors import InputError, RunError
from rubricmill.reward.manifest import Manifest, damage, read_manifest
from rubricmill.runner.context import Context
from rubricmill.stages.export import gates
from rubricmill.stages.export.folder import recover
from rubricmill.workbench.recheck import gates_on_shards


def verified_dataset(context: Context) -> Manifest:
    dataset = context.workspace.dataset
    recover(dataset)
    indexes = filter(None, map(context.store.index, STAGES))
    if failure := next((index.failure for index in indexes if index.failure), None):
        raise RunError(
            f"Nothing is published while the last build stands failed. Mend it and build again.\n{failure}"
        )
    if not dataset.exists():
        raise InputError(f"There is no dataset at {dataset}. Run `rubricmill build` first.")
    manifest, wrong = read_manifest(dataset), damage(dataset)
    if manifest is None or wrong:
        raise RunError(f"{wrong}. Run `rubricmill build`, which writes the dataset again from the cache.")
    if unpassed := [name for name in gates.GATES if not manifest.gates.get(name)]:
        raise RunError(f"The dataset has not passed {', '.join(unpassed)}. Run `rubricmill build` first.")
    if gate := next((gate for gate in gates_on_shards(context, manifest) if not gate.passed), None):
        raise RunError(f"The dataset fails the gate {gate.name}: {gate.detail} Run `rubricmill build` first.")
    return manifest
