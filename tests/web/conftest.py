import uuid

import pytest

from tests.support.web import Web


@pytest.fixture(scope="session")
def web(cluster):
    return Web(cluster)


@pytest.fixture
def name():
    """For a DAG, a user or anything else that tests on one cluster must not share."""
    return f"web_{uuid.uuid4().hex[:8]}"


@pytest.fixture(scope="session")
def api(web):
    """/api/v2, as an admin."""
    with web.http("Admin", "/api/v2") as http:
        yield http
