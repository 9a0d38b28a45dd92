import sys
from dataclasses import dataclass

import pytest

from pipelines.cli import main
from tests.support.model_server import ModelServer
from tests.support.simulated_model import SimulatedModel


@dataclass
class Ran:
    status: int
    out: str
    err: str


@pytest.fixture
def server():
    with ModelServer(SimulatedModel()) as running:
        yield running


@pytest.fixture
def rubricmill(monkeypatch, capsys):
    """The command line, in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["rubricmill", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as exited:
            main()
        return Ran(exited.value.code or 0, *capsys.readouterr())

    return run
