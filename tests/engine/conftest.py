import pytest

from tests.support.gates import Gates


@pytest.fixture
def gates(tmp_path):
    gates = Gates(tmp_path / "gates")
    yield gates
    gates.open()
