import signal

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support.cluster import Cluster  # noqa: E402

# A shell's background job ignores Ctrl-C, and would pass that on to the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """Shared by the whole session. A test that stops or reconfigures a service makes a `Cluster` of its own."""
    with Cluster(tmp_path_factory.mktemp("cluster")) as shared:
        yield shared


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        report.sections += [("Service logs", cluster.logs()) for cluster in Cluster.open_now]
    return report
