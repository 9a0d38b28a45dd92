import sys
from pathlib import Path

import pytest

from rubricmill.stages.export import folder
from testbed.exports import files_of


def filled(path, text):
    (path / "data").mkdir(parents=True, exist_ok=True)
    for name in ("README.md", f"data/train-{len(text):05d}.parquet"):
        (path / name).write_text(text)
    return files_of(path)


@pytest.mark.parametrize("can_exchange", [True, False])
def test_the_swap_replaces_our_files_and_keeps_the_users(tmp_path, monkeypatch, can_exchange):
    dataset = tmp_path / "dataset"
    filled(dataset, "old")
    (dataset / "NOTES.txt").write_text("mine")
    if not can_exchange:
        monkeypatch.setattr(folder, "_exchange", lambda *_: False)

    with folder.staging(dataset) as staged:
        new = filled(staged, "newer")
        folder.swap_in(staged, dataset)

    assert files_of(dataset) == new | {"NOTES.txt": b"mine"}
    assert list(tmp_path.iterdir()) == [dataset]


@pytest.mark.parametrize("renames_done", [0, 1, 2])
def test_a_swap_by_renames_that_is_killed_leaves_one_whole_dataset(tmp_path, monkeypatch, renames_done):
    dataset, staged = tmp_path / "dataset", tmp_path / ".dataset.new"
    old, new = filled(dataset, "old"), filled(staged, "newer")
    rename, allowed = Path.rename, iter(range(renames_done))

    def dying(path, target):
        if next(allowed, None) is None:
            sys.exit()
        return rename(path, target)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(folder, "_exchange", lambda *_: False)
        patch.setattr(Path, "rename", dying)
        folder.swap_in(staged, dataset)
    with folder.staging(dataset) as staged:
        assert not list(staged.iterdir())

    assert files_of(dataset) == (new if renames_done == 2 else old)
    assert list(tmp_path.iterdir()) == [dataset]
