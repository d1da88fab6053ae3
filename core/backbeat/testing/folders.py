"""Evaluating a DAG file that need not lie in the DAG folder."""

import sys
from pathlib import Path

from msgspec.structs import replace

from backbeat.authoring.dag import DAG
from backbeat.authoring.scopes import current_settings, use_settings
from backbeat.runner.loading import load_file
from backbeat.runner.process import prepare_imports
from backbeat.settings import Settings


def settings_around(path: Path) -> Settings:
    """With the folders that a file or folder would have if deployed: those set, a `dags` above it, or its own."""
    settings = current_settings()
    if path.is_relative_to(settings.dags_folder):
        return settings
    own = path if path.is_dir() else path.parent
    if named := next((folder for folder in (own, *own.parents) if folder.name == "dags"), None):
        return replace(settings, dags_folder=named, plugins_folder=named.parent / "plugins")
    return replace(settings, dags_folder=own)


def stand_in_for(path: Path) -> str:
    """A DAG file that has the DAGs of `path`.

    A scratch DAG folder holds these, so that testing one file runs none of the others that lie beside it.
    """
    settings = settings_around(path)
    arguments = (str(path), str(settings.dags_folder), str(settings.plugins_folder), sys.path)
    return f"from {__name__} import load_elsewhere\n\nglobals().update(load_elsewhere{arguments!r})\n"


def load_elsewhere(path: str, dags_folder: str, plugins_folder: str, import_path: list[str]) -> dict[str, DAG]:
    """What a stand-in calls. The file can import whatever the test that asked for it can."""
    settings = replace(current_settings(), dags_folder=Path(dags_folder), plugins_folder=Path(plugins_folder))
    use_settings(settings)
    prepare_imports(settings)
    sys.path += [folder for folder in import_path if folder not in sys.path]
    return {f"dag {dag_id}": dag for dag_id, dag in load_file(Path(path)).items()}
