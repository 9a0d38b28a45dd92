"""Bring the repository to the dataset in one commit, whatever happens on the way."""

import time
from dataclasses import dataclass

from rubricmill.core.errors import RunError
from rubricmill.recipe import Recipe
from rubricmill.runner.context import Context
from rubricmill.stages.export.manifest import read_manifest
from rubricmill.workbench.publish.access import allowed_settings, checked_visibility
from rubricmill.workbench.publish.hub import Hub, PassingFault, Remote
from rubricmill.workbench.publish.plan import plan_for
from rubricmill.workbench.publish.verify import verified_dataset

WAITS = (0.5, 2, 8, 20)
"""Seconds before each further attempt."""


@dataclass(frozen=True)
class Published:
    repo: str
    url: str
    private: bool
    tag: str
    commit: str | None
    """The commit that holds the dataset. None in a dry run that would make one."""
    uploaded: list[str]
    removed: list[str]

    @property
    def changed(self) -> bool:
        return bool(self.uploaded or self.removed)


def publish(recipe: Recipe, dry_run: bool = False) -> Published:
    """Verify `dataset/` and push it. A dry run makes the same checks, and only reads from the Hub."""
    context = Context(recipe)
    dataset = context.workspace.dataset
    unverified = read_manifest(dataset)
    hub = Hub(allowed_settings(recipe, unverified.sources if unverified else ()))
    manifest, repo = verified_dataset(context), hub.settings.repo
    message = f"{manifest.tag}: {manifest.rows():,} rows"
    sent = None
    for wait in (*WAITS, None):
        try:
            private = checked_visibility(hub)
            if private is None and not dry_run:
                hub.create()
                private = checked_visibility(hub)
            remote = Remote() if private is None and dry_run else hub.read()
            plan, commit = plan_for(dataset, manifest, remote, repo), remote.commit
            if plan.add or plan.delete:
                sent, commit = plan, None
            if commit is None and not dry_run:
                commit = hub.commit(remote.commit, plan.add, plan.delete, message)
                # Where the head already holds the files, the client sends nothing and checks no parent.
                if plan_for(dataset, manifest, hub.read(commit), repo).add:
                    raise PassingFault(f"Someone else published to {repo} at the same time")
            if commit and not dry_run:
                hub.tag(manifest.tag, commit)
            break
        except PassingFault as fault:
            # The next attempt reads the head afresh, so a commit that did land is found and not sent twice.
            if wait is None:
                raise RunError(
                    f"{fault}\nThe repository holds the old dataset or the new one, whole. Publish again."
                ) from None
            time.sleep(wait)
    return Published(
        repo=repo,
        url=hub.url,
        private=hub.settings.private if private is None else private,
        tag=manifest.tag,
        commit=commit,
        uploaded=list(sent.add) if sent else [],
        removed=sent.delete if sent else [],
    )
