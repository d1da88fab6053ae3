"""The pytest plugin. Every pytest run loads it, so it imports the rest only for a test that uses a fixture."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import pytest

from backbeat.testing import fallback

if TYPE_CHECKING:
    from backbeat.authoring.dag import DAG
    from backbeat.client import Run
    from backbeat.client.client import Moment
    from backbeat.testing.sandbox import Sandbox

# Now, as a conftest.py may import `airflow` before any hook is called.
fallback.install()


@pytest.fixture
def backbeat_sandbox() -> Iterator[Sandbox]:
    """The throwaway installation of this test, with its `client`."""
    from backbeat.testing.sandbox import Sandbox

    with Sandbox() as sandbox:
        yield sandbox


@pytest.fixture
def run_dag(request: pytest.FixtureRequest) -> Callable[..., Run]:
    """Runs a DAG, given as an object or by its file, and returns the finished run."""
    from backbeat.errors import InvalidInputError

    def run(
        dag: DAG | str | os.PathLike[str],
        dag_id: str | None = None,
        *,
        logical_date: Moment | None = None,
        conf: dict[str, Any] | None = None,
        variables: Mapping[str, Any] | None = None,
        connections: Mapping[str, str | Mapping[str, Any]] | None = None,
        timeout: float | None = 120,
    ) -> Run:
        sandbox: Sandbox = request.getfixturevalue("backbeat_sandbox")
        sandbox.set_variables(variables or {})
        sandbox.set_connections(connections or {})
        found = sandbox.add(dag, dag_id) if isinstance(dag, str | os.PathLike) else sandbox.add(dag.fileloc, dag.dag_id)
        if len(found) != 1:
            raise InvalidInputError(f"{dag} has {len(found)} DAGs, not one. Name the one to run: {found}.")
        return sandbox.run(found[0], logical_date, conf, timeout)

    return run
