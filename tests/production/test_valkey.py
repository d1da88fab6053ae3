"""Valkey in the place of Redis."""

import os

import pytest

from backbeat.embedded.download import downloaded
from tests.chaos.storm import Storm


@pytest.mark.full
def test_random_dags_break_no_promise_on_a_valkey_that_is_killed_and_wiped(tmp_path, monkeypatch):
    (programs := tmp_path / "bin").mkdir()
    (programs / "redis-server").symlink_to(downloaded("valkey-server", major=9) / "valkey-server")
    monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
    storm = Storm(tmp_path, seed=1, runs=40, faults=["messages are repeated", "Redis is wiped", "Redis is killed"])
    assert storm.blow() == []
    assert (tmp_path / "servers" / "redis.log").read_text().count("Valkey is starting") == 2
