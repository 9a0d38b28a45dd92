"""What a wheel holds, and that it runs away from the checkout."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from testbed.builds import served_by, write_recipe
from testbed.pools import questions, sums


@pytest.mark.integration
def test_the_wheel_adds_one_import_name_and_builds_on_its_own(tmp_path, server):
    root = Path(__file__).resolve().parents[1]
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=root, check=True
    )
    (wheel,) = tmp_path.glob("*.whl")
    site = tmp_path / "site"
    zipfile.ZipFile(wheel).extractall(site)
    assert [path.name for path in site.iterdir() if path.suffix != ".dist-info"] == ["rubricmill"]
    assert (site / "rubricmill" / "project" / "pipelines" / "examples" / "demo" / "prompts.jsonl").exists()

    recipe = write_recipe(tmp_path / "set", [*sums(5), *questions(2)], models=served_by(server))
    # -S leaves out the editable install, which would make the checkout importable.
    packages = os.pathsep.join([str(site), *(path for path in sys.path if path.endswith("site-packages"))])
    command = [sys.executable, "-S", "-m", "rubricmill", "build", recipe]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": packages}, check=True)
    assert (tmp_path / "set" / "build" / "dataset" / "README.md").exists()
