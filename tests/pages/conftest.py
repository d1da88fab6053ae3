import uuid

import pytest

from tests.support.cluster import Cluster
from tests.support.gates import Gates
from tests.support.pages import Visitor
from tests.support.web import Web


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """Not the shared cluster: the home page lists only the latest few of everything."""
    with Cluster(tmp_path_factory.mktemp("site")) as cluster:
        cluster.web = Web(cluster)
        yield cluster


@pytest.fixture(scope="session")
def admin(site):
    with Visitor(site.web, "admin") as visitor:
        yield visitor


@pytest.fixture(scope="session")
def viewer(site):
    with Visitor(site.web, "viewer") as visitor:
        yield visitor


@pytest.fixture
def dag_id():
    return f"pages_{uuid.uuid4().hex[:8]}"


@pytest.fixture
def gates(tmp_path):
    gates = Gates(tmp_path / "gates")
    yield gates
    gates.open()
