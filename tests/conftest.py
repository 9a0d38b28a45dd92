import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ.update(
    DAGSTER_DISABLE_TELEMETRY="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_UPDATE_DOWNLOAD_COUNTS="0",
    ORT_DISABLE_TELEMETRY="1",
    DO_NOT_TRACK="1",
)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data is not in ../shared/data")
    return folder


@pytest.fixture
def server():
    from testbed.model_server import ModelServer
    from testbed.simulated_model import SimulatedModel

    with ModelServer(SimulatedModel()) as running:
        yield running


@pytest.fixture
def mill(tmp_path):
    from testbed.mill import Mill

    made = Mill(tmp_path)
    with made.server:
        yield made


@dataclass
class Ran:
    status: int
    out: str
    err: str


@pytest.fixture
def rubricmill(monkeypatch, capsys):
    """The command line, in this process."""
    from pipelines.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["rubricmill", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as exited:
            main()
        return Ran(exited.value.code or 0, *capsys.readouterr())

    return run
