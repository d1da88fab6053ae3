"""`backbeat init`."""

import os
import subprocess
import sys

import pytest

from tests.support.command_line import CommandLine
from tests.support.programs import ROOT, environment


@pytest.fixture
def cli(tmp_path):
    return CommandLine(environment(tmp_path / "home"))


@pytest.mark.full
def test_a_new_projects_own_tests_pass(cli, tmp_path):
    cli("init", tmp_path / "my project")
    result = subprocess.run(
        [sys.executable, "-m", "pytest"],
        cwd=tmp_path / "my project",
        env=environment(tmp_path / "home"),
        capture_output=True,
        text=True,
    )
    assert "2 passed" in result.stdout, result.stdout


def test_it_writes_what_is_missing_and_overwrites_nothing(cli, tmp_path):
    (tmp_path / "dags").mkdir()
    (tmp_path / "dags/daily_totals.py").write_text("mine")
    (tmp_path / ".gitignore").symlink_to(tmp_path / "nowhere")

    printed = cli("init", tmp_path).stdout

    assert (tmp_path / "dags/daily_totals.py").read_text() == "mine"
    assert not (tmp_path / "nowhere").exists()
    assert f"Kept  {tmp_path}/dags/daily_totals.py" in printed
    assert (tmp_path / "tests/test_dags.py").read_text() == (ROOT / "examples/starter/tests/test_dags.py").read_text()
    assert os.access(tmp_path / "deploy/make-secrets", os.X_OK)
    assert "Wrote" not in cli("init", tmp_path).stdout


def test_a_file_where_a_folder_belongs_is_named(cli, tmp_path):
    (tmp_path / "dags").touch()
    assert f"{tmp_path}/dags cannot be made" in cli.refusal("init", tmp_path)
