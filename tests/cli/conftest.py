import pytest

from tests.support.cluster import Cluster
from tests.support.command_line import CommandLine


@pytest.fixture(scope="session")
def cli(cluster):
    return CommandLine(cluster.env)


@pytest.fixture(scope="session")
def idle(tmp_path_factory):
    """A cluster with no scheduler and no worker."""
    with Cluster(tmp_path_factory.mktemp("idle"), schedulers=0, workers=0) as cluster:
        yield cluster


@pytest.fixture
def idle_cli(idle):
    return CommandLine(idle.env)
