import pytest

from testbed.exports import ADVICE, quick_build, word_problems
from testbed.model_server import ModelServer
from testbed.simulated_model import SimulatedModel


@pytest.fixture(scope="package")
def server():
    with ModelServer(SimulatedModel()) as running:
        yield running


@pytest.fixture(scope="package")
def mixed(tmp_path_factory, server):
    """A finished build of verifiable and open-ended prompts. Tests only read it."""
    return quick_build(tmp_path_factory.mktemp("mixed"), server, word_problems(9) + ADVICE).run()
