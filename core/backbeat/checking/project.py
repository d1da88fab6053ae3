"""A project's layout: its DAG folders, and the modules of its own that a DAG file reaches."""

import re
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec

from backbeat.checking.outline import Block, Kind, Outline, Use
from backbeat.checking.packages import PACKAGES, is_installed
from backbeat.scanning import Stamp, scan
from backbeat.settings import Settings

_NEVER_DAGS = re.compile(r"(^|/)(tests?|plugins|site-packages|node_modules)/|(^|/)(test_[^/]*|conftest\.py)$")


class Need(NamedTuple):
    """A use that the project's own modules on the import path do not answer."""

    path: Path
    use: Use
    at_import: bool
    found_in: Path | None = None
    """The folder, not on the import path, that has the module."""


class Project:
    """`folder` is a DAG folder, or a repository with one or more folders named `dags` in it."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self.folder = folder
        self._settings = settings
        self.outline = cache(Outline)
        self.imported: set[Path] = set()
        """The project's modules that `needs` has reached so far."""

    def dag_folders(self) -> Iterator[tuple[Settings, list[str]]]:
        """Each DAG folder's settings, and its files that may hold DAGs."""
        files = self._scan(self.folder)[0]
        homes = {path: _dags_folder_of(path) if self.folder.name != "dags" else "" for path in files}
        inner = sorted(set(filter(None, homes.values())))
        for name in inner:
            yield self._settings_for(self.folder / name), self._candidates(self.folder / name)
        outside = [path for path in self._candidates(self.folder) if not homes.get(path)]
        if inner:
            # The rest of a repository is scripts and tests, which must not be run.
            outside = [path for path in outside if not _NEVER_DAGS.search(path)]
            outside = [path for path in outside if self.outline(self.folder / path).builds_dag]
        if outside or not inner:
            yield self._settings_for(self.folder), outside

    def needs(self, dag_file: Path, settings: Settings) -> list[Need]:
        """Of the file's own modules, only the top level counts, and the functions that something mentions."""
        found: list[Need] = []
        modules, mentioned = {dag_file: True}, {""}
        done: set[Block] = set()
        while pending := [each for each in self._blocks(dag_file, modules, mentioned) if each[1] not in done]:
            for path, block, at_import in pending:
                done.add(block)
                mentioned |= block.mentions
                for use in block.uses:
                    root, files = self._locate(path, use, settings) if use.kind is Kind.IMPORT else (None, [])
                    self.imported.update(files)
                    modules = dict.fromkeys(files, at_import) | modules
                    if root is None or not (use.name.startswith(".") or root in settings.import_folders):
                        found.append(Need(path, use, at_import, root))
        if any(self.outline(path).edits_import_path for path in modules):
            return [need for need in found if not (need.use.kind is Kind.IMPORT and self._has_module(need.use.name))]
        return found

    def count_ignored(self, dags_folder: Path) -> int:
        """How many Python files the folder's .airflowignore files leave out."""
        every = {str(path.relative_to(dags_folder)) for path in dags_folder.rglob("*.py")}
        return sum("/." not in f"/{path}" for path in every.difference(self._scan(dags_folder)[0]))

    def owns(self, top: str, settings: Settings) -> bool:
        """Whether the project has a module or package of that name on the import path."""
        return top not in PACKAGES and any(
            (root / f"{top}.py").is_file() or any((root / top).glob("*.py")) for root in settings.import_folders
        )

    def name_of(self, path: Path) -> str:
        return str(path.relative_to(self.folder) if path.is_relative_to(self.folder) else path)

    def _blocks(
        self, dag_file: Path, modules: dict[Path, bool], mentioned: set[str]
    ) -> Iterator[tuple[Path, Block, bool]]:
        for path, at_import in modules.items():
            outline = self.outline(path)
            yield path, outline.at_import, at_import
            for name, block in outline.later.items():
                if path == dag_file or name in mentioned:
                    yield path, block, False

    def _locate(self, importer: Path, use: Use, settings: Settings) -> tuple[Path | None, list[Path]]:
        """The folder in which an import is found, and the files that it runs."""
        name = use.name.lstrip(".")
        if level := len(use.name) - len(name):
            roots = list(importer.parents)[level - 1 : level]
        elif name.partition(".")[0] == "airflow" or is_installed(f"{name}.{use.member}".rstrip(".")):
            return None, []
        elif name.partition(".")[0] in PACKAGES:
            roots = list(settings.import_folders)
        else:
            above = (folder for folder in importer.parents if folder.is_relative_to(self._repository))
            roots = [*settings.import_folders, *(each for folder in above for each in (folder, folder / "src"))]
        for root in roots:
            if (files := _files_of(root, name, use.member)) and importer not in files[-1:]:
                return root, files
        return None, []

    def _has_module(self, name: str) -> bool:
        path = "/" + name.replace(".", "/")
        return any(f"{path}.py" in file or f"{path}/" in file for file in self._all_modules)

    @cached_property
    def _all_modules(self) -> list[str]:
        return [f"/{path}" for files in self._scan(self._repository) for path in files if path.endswith(".py")]

    @cached_property
    def _repository(self) -> Path:
        around = self.folder.parent if self.folder.name == "dags" else self.folder
        return next((each for each in (self.folder, *self.folder.parents) if (each / ".git").exists()), around)

    def _settings_for(self, dags_folder: Path) -> Settings:
        nearby = (each / "plugins" for each in (dags_folder.parent, self.folder))
        plugins = next(filter(Path.is_dir, nearby), self._settings.plugins_folder)
        if dags_folder == self._settings.dags_folder:
            return self._settings
        return msgspec.structs.replace(self._settings, dags_folder=dags_folder, plugins_folder=plugins)

    def _candidates(self, dags_folder: Path) -> list[str]:
        return sorted(scan(dags_folder, self._settings.ignore_file_syntax, (".py", ".zip"))[0])

    def _scan(self, folder: Path) -> tuple[dict[str, Stamp], dict[str, Stamp]]:
        return scan(folder, self._settings.ignore_file_syntax)


def _dags_folder_of(path: str) -> str:
    above, found, _ = f"/{path}".partition("/dags/")
    folder = f"{above}/dags".lstrip("/")
    return folder if found and not _NEVER_DAGS.search(folder) else ""


def _files_of(root: Path, module: str, member: str) -> list[Path]:
    """The packages on the way to a module, and its own file. Empty if it is not there."""
    parts = [part for part in module.split(".") if part]
    steps = [root.joinpath(*parts[:length]) for length in range(1, len(parts) + 1)] or [root]
    wanted = [steps[-1], *([steps[-1] / member] if member else [])]
    files = [file for each in wanted if (file := _file_of(each))]
    return [*filter(None, map(_file_of, steps[:-1])), *files] if files else []


def _file_of(module: Path) -> Path | None:
    return next(filter(Path.is_file, (module / "__init__.py", Path(f"{module}.py"))), None)
