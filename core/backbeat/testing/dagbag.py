"""The DAGs of a folder, and the errors of its files, loaded into this process."""

import os
import threading
from contextlib import nullcontext
from pathlib import Path

from backbeat.authoring import scopes
from backbeat.authoring.dag import DAG
from backbeat.authoring.timeouts import timeout
from backbeat.runner.loading import LoadError, PolicyError, load_file
from backbeat.runner.process import prepare_imports
from backbeat.scanning import may_define_dags, scan
from backbeat.settings import Settings
from backbeat.testing.folders import settings_around


class DagBag:
    """It needs no database. `import_errors` has the error of each file that does not load, by its path."""

    def __init__(
        self,
        dag_folder: str | os.PathLike[str] | None = None,
        include_examples: bool = False,
        safe_mode: bool = True,
        read_dags_from_db: bool = False,
        collect_dags: bool = True,
    ) -> None:
        """Without `safe_mode`, files that mention no DAG are run too. There are no examples to include."""
        self.dag_folder = Path(dag_folder or scopes.current_settings().dags_folder).expanduser().absolute()
        self.dags: dict[str, DAG] = {}
        self.import_errors: dict[str, str] = {}
        if collect_dags:
            self.collect_dags(safe_mode=safe_mode)

    @property
    def dag_ids(self) -> list[str]:
        return list(self.dags)

    def size(self) -> int:
        return len(self.dags)

    def get_dag(self, dag_id: str) -> DAG | None:
        return self.dags.get(dag_id)

    def collect_dags(self, dag_folder: str | os.PathLike[str] | None = None, *, safe_mode: bool = True) -> None:
        root = Path(dag_folder or self.dag_folder).absolute()
        if not root.is_dir():
            self.process_file(root, safe_mode=safe_mode)
            return
        candidates, _ = scan(root, scopes.current_settings().ignore_file_syntax)
        for name in sorted(candidates):
            self._process(root / name, settings_around(root), safe_mode)

    def process_file(self, filepath: str | os.PathLike[str], *, safe_mode: bool = True) -> list[DAG]:
        path = Path(filepath).absolute()
        return self._process(path, settings_around(path), safe_mode)

    def _process(self, path: Path, settings: Settings, safe_mode: bool) -> list[DAG]:
        self.import_errors.pop(str(path), None)
        try:
            found = _load(path, settings) if not safe_mode or may_define_dags(path.read_bytes()) else []
        except (LoadError, OSError) as error:
            self.import_errors[str(path)] = str(error)
            found = list(error.admitted.values()) if isinstance(error, PolicyError) else []
        for dag in found:
            owner = self.dags.get(dag.dag_id, dag).fileloc
            if owner == dag.fileloc:
                self.dags[dag.dag_id] = dag
            else:
                self.import_errors[str(path)] = f"The dag_id {dag.dag_id!r} is already used in {owner}."
        return found


def _load(path: Path, settings: Settings) -> list[DAG]:
    prepare_imports(settings)
    limit = timeout(settings.parse_timeout, f"Still loading after {settings.parse_timeout:g} s.")
    previous = scopes.use_settings(settings)
    try:
        with limit if threading.current_thread() is threading.main_thread() else nullcontext():
            return list(load_file(path).values())
    finally:
        scopes.use_settings(previous)
