import contextlib
import time

import pytest

from tests.chaos.stage import Stage
from tests.engine.conftest import gates  # noqa: F401 (a fixture)

_RECOVERIES = []
_STORMS = []


def pytest_itemcollected(item):
    """`make chaos` runs the tests that have something to print."""
    if {"stopwatch", "report"} & set(item.fixturenames):
        item.extra_keyword_matches.add("prints_a_result")


def pytest_terminal_summary(terminalreporter):
    for line in _STORMS:
        terminalreporter.line(line)
    if _RECOVERIES:
        terminalreporter.line("| Fault | Measured | Seconds | Target |\n| --- | --- | ---: | ---: |")
    for fault, measured, seconds, target in _RECOVERIES:
        missed = " (missed)" if seconds > target else ""
        terminalreporter.line(f"| {fault} | {measured} | {seconds:.1f} | {target}{missed} |")


@pytest.fixture
def stopwatch():
    """Times a `with` block for the table of recovery times. No test fails for being slow."""

    @contextlib.contextmanager
    def timed(fault, measured, *, target):
        began = time.monotonic()
        yield
        _RECOVERIES.append((fault, measured, time.monotonic() - began, target))

    return timed


@pytest.fixture
def report():
    """Prints a line after the tests' results."""
    return _STORMS.append


@pytest.fixture
def stage(tmp_path):
    """With a scheduler, no worker yet, and default settings."""
    with Stage(tmp_path / "home", workers=0) as own:
        yield own


@pytest.fixture
def hasty_stage(tmp_path):
    """The same with a short lease."""
    with Stage(tmp_path / "home", workers=0, env={"BACKBEAT_LEASE_SECONDS": 6}) as own:
        yield own
