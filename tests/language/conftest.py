import textwrap

import pytest

from backbeat import compat
from backbeat.authoring import scopes
from backbeat.runner.loading import load_file
from backbeat.settings import Settings


@pytest.fixture
def load(tmp_path):
    """Evaluate a DAG file here and give its DAGs by id. Keyword arguments are settings."""
    compat.install()

    def load_source(source, **settings):
        environment = {f"BACKBEAT_{name.upper()}": str(value) for name, value in settings.items()}
        scopes.use_settings(
            Settings.load({"BACKBEAT_HOME": str(tmp_path), "BACKBEAT_DAGS_FOLDER": str(tmp_path), **environment})
        )
        path = tmp_path / "etl.py"
        path.write_bytes(source if isinstance(source, bytes) else textwrap.dedent(source).lstrip("\n").encode())
        return load_file(path)

    yield load_source
    scopes.use_settings(None)
