"""Lets `import airflow` work in a DAG file run as a script, and under pytest, where Airflow is not installed.

`backbeat_airflow.pth` imports this module at every start of Python, so it imports nothing until it is needed.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec


class _Fallback:
    def __init__(self, scripts_only: bool) -> None:
        self._scripts_only = scripts_only

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        # A library that merely looks for Airflow, in some other program, must not find one.
        if name != "airflow" or (self._scripts_only and not _script_mentions_airflow()):
            return None
        from importlib.util import find_spec

        sys.meta_path[:] = [finder for finder in sys.meta_path if not isinstance(finder, _Fallback)]
        installed = find_spec(name)
        # Providers alone make `airflow` a namespace package, which has no origin.
        if installed and installed.origin:
            return installed
        from backbeat.runner.process import prepare_imports
        from backbeat.settings import Settings

        prepare_imports(Settings.load())
        return find_spec(name)


def _script_mentions_airflow() -> bool:
    from pathlib import Path

    script = Path(getattr(sys.modules.get("__main__"), "__file__", ""))
    return script.is_file() and b"airflow" in script.read_bytes()


def install(*, scripts_only: bool = False) -> None:
    sys.meta_path.insert(0, _Fallback(scripts_only))
