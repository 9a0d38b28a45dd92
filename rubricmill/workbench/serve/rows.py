"""The reward specs that a server scores by."""

import sqlite3
from pathlib import Path

from rubricmill.core.errors import RunError
from rubricmill.reward.dataset import extra_infos, shard_files
from rubricmill.reward.judge_settings import judge_models
from rubricmill.reward.manifest import read_manifest
from rubricmill.reward.spec import RewardSpec
from rubricmill.reward.training import spec_of


class ServedRows:
    """A copy in a temporary file: a million specs take gigabytes, and a build may replace the folder."""

    def __init__(self, dataset: Path) -> None:
        manifest = read_manifest(shard_files(dataset)[0].parent.parent)
        self.name = manifest.name if manifest else None
        self.version = manifest.version if manifest else None
        self._specs = sqlite3.connect("")
        self._specs.execute("create table specs (id, variant, spec, primary key (id, variant))")
        checked = None
        try:
            for info in extra_infos(dataset):
                spec = spec_of(info)
                if spec.judge and spec.judge != checked:
                    # A missing setting is said at the start, and not to each client.
                    judge_models(spec.judge, {})
                    checked = spec.judge
                values = (spec.id, spec.variant, info["reward_spec"])
                self._specs.execute("insert or ignore into specs values (?, ?, ?)", values)
            self._specs.commit()
        except sqlite3.OperationalError as error:
            raise RunError(
                f"Cannot copy the reward specs: {error}. Set TMPDIR to a folder with room."
            ) from None
        (self.count,) = self._specs.execute("select count(*) from specs").fetchone()

    def spec(self, id: str, variant: str | None) -> RewardSpec | None:
        """With no variant: the prompt's only row, or else its plain one."""
        found = dict(self._specs.execute("select variant, spec from specs where id = ?", (id,)))
        if variant is None:
            variant = next(iter(found)) if len(found) == 1 else ""
        return spec_of(found[variant]) if variant in found else None
