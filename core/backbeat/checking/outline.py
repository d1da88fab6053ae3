"""What a Python file's text says that it needs, without running it."""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from backbeat.authoring.arguments import UNSUPPORTED
from backbeat.providers.catalog import BY_DECORATOR, MODULE_PREFIX

_RUNS_AT_IMPORT = re.compile(r"(^|\.)(dag|task_group)$")
_RUNS_ELSEWHERE = re.compile(r"virtualenv|external_?python|docker|kubernetes|pyspark|snowpark", re.IGNORECASE)
_MAY_NEVER_RUN = re.compile(r"TYPE_CHECKING|__name__|version|AIRFLOW_V", re.IGNORECASE)
_EXPECTS_ABSENCE = re.compile(r"\b(ImportError|ModuleNotFoundError|KeyError|AirflowNotFoundException)\b")
_QUERY = re.compile(r"session.*\.(query|execute|scalars?|add|merge)$", re.IGNORECASE)


class Kind(Enum):
    IMPORT = auto()
    ATTRIBUTE = auto()
    """A use of something imported from `airflow`, by its full name."""
    ARGUMENT = auto()
    """One that operators refuse."""
    QUERY = auto()
    VARIABLE = auto()
    CONNECTION = auto()
    ENVIRONMENT = auto()


class Use(NamedTuple):
    kind: Kind
    line: int
    name: str
    member: str = ""
    """The `b` of `from a import b`."""


class Block:
    def __init__(self) -> None:
        self.uses: list[Use] = []
        self.mentions: set[str] = set()


class Outline(ast.NodeVisitor):
    """Code that copes with a missing name, or that runs in another interpreter, is left out."""

    def __init__(self, path: Path) -> None:
        self.at_import = Block()
        self.later: dict[str, Block] = defaultdict(Block)
        """The bodies of functions, by the name of the top-level function or class that they are in."""
        self.builds_dag = False
        self.edits_import_path = False
        self._block = self.at_import
        self._owner = ""
        self._aliases: dict[str, str] = {}
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(path.read_bytes())
            self._sent_elsewhere = _callables_sent_elsewhere(tree)
            self.visit(tree)
        except (OSError, SyntaxError, ValueError, RecursionError):
            return  # Loading the file tells of these, in better words.

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            self._note(Kind.IMPORT, node, alias.name)
            top = alias.name.partition(".")[0]
            self._aliases[alias.asname or top] = alias.name if alias.asname else top

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        module = "." * node.level + (node.module or "")
        for alias in node.names:
            self._note(Kind.IMPORT, node, module, alias.name.strip("*"))
            self._aliases[alias.asname or alias.name] = f"{module}.{alias.name}"

    def visit_Name(self, node: ast.Name) -> None:
        self._block.mentions.add(self._aliases.get(node.id, node.id).rpartition(".")[2])

    def visit_Attribute(self, node: ast.Attribute) -> None:
        self._block.mentions.add(node.attr)
        if (name := self._resolved(node)).startswith("airflow."):
            self._note(Kind.ATTRIBUTE, node, name)
        self.edits_import_path |= name == "sys.path"
        self.visit(node.value)

    def visit_Call(self, node: ast.Call) -> None:
        name, keywords = self._resolved(node.func), {keyword.arg: keyword.value for keyword in node.keywords}
        self.builds_dag |= name.rpartition(".")[2] == "DAG"
        if isinstance(node.func, ast.Name) and name.startswith("airflow."):
            self._note(Kind.ATTRIBUTE, node, name)
        if _QUERY.search(name):
            self._note(Kind.QUERY, node, name)
        if "task_id" in keywords:
            self._note_arguments(node, keywords.items())
        if len(node.args) == 1 and (key := _text(node.args[0])):
            if name.endswith("Variable.get") and not keywords.keys() & {"default", "default_var"}:
                self._note(Kind.VARIABLE, node, key)
            elif name.endswith(("Hook.get_connection", "Connection.get", ".get_connection_from_secrets")):
                self._note(Kind.CONNECTION, node, key)
            elif name in ("os.getenv", "os.environ.get") and not keywords:
                self._note(Kind.ENVIRONMENT, node, key)
        self.generic_visit(node)

    def visit_Dict(self, node: ast.Dict) -> None:
        items = dict(zip(map(_text, node.keys), node.values, strict=True))
        if "owner" in items:  # It is somebody's default_args.
            self._note_arguments(node, items.items())
        self.generic_visit(node)

    def visit_If(self, node: ast.If) -> None:
        if not _MAY_NEVER_RUN.search(ast.unparse(node.test)):
            self.generic_visit(node)

    def visit_Try(self, node: ast.Try) -> None:
        caught = " ".join(ast.unparse(handler.type) if handler.type else "Exception" for handler in node.handlers)
        is_optional = "Exception" in caught and (self._block is self.at_import or _only_imports(node.body))
        noted = len(self._block.uses)
        self.generic_visit(node)
        if is_optional or _EXPECTS_ABSENCE.search(caught):
            self._block.uses[noted:] = [use for use in self._block.uses[noted:] if use.kind is Kind.QUERY]

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        outer, self._owner = self._owner, self._owner or node.name
        self.generic_visit(node)
        self._owner = outer

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        for part in (*node.decorator_list, *node.args.defaults):
            self.visit(part)
        decorators = [self._resolved(getattr(each, "func", each)) for each in node.decorator_list]
        self.builds_dag |= any(name.rpartition(".")[2] == "dag" for name in decorators)
        for name in decorators:
            if name.startswith("airflow.") and (provider := BY_DECORATOR.get(name.rpartition(".task.")[2])):
                self._note(Kind.IMPORT, node, MODULE_PREFIX + provider.replace("-", "."))
        if node.name in self._sent_elsewhere or any(map(_RUNS_ELSEWHERE.search, decorators)):
            return
        outer = self._block, self._owner
        self._owner = self._owner or node.name
        if not any(map(_RUNS_AT_IMPORT.search, decorators)):
            self._block = self.later[self._owner]
        for statement in node.body:
            self.visit(statement)
        self._block, self._owner = outer

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_Lambda(self, node: ast.Lambda) -> None:
        outer, self._block = self._block, self.later[self._owner]
        self.generic_visit(node)
        self._block = outer

    def _note(self, kind: Kind, node: ast.stmt | ast.expr, name: str, member: str = "") -> None:
        self._block.uses.append(Use(kind, node.lineno, name, member))

    def _note_arguments(self, node: ast.expr, arguments: Iterable[tuple[str | None, ast.expr]]) -> None:
        for name, value in arguments:
            if name in UNSUPPORTED and getattr(value, "value", True):
                self._note(Kind.ARGUMENT, node, name)

    def _resolved(self, node: ast.expr) -> str:
        """A dotted name, with its first part as it was imported."""
        match node:
            case ast.Name(name):
                return self._aliases.get(name, name)
            case ast.Attribute(value, attribute):
                return f"{self._resolved(value)}.{attribute}"
            case ast.Call(function):
                return f"{self._resolved(function).rpartition('.')[2]}()"
        return ""


def _callables_sent_elsewhere(tree: ast.Module) -> set[str]:
    return {
        ast.unparse(keyword.value)
        for node in ast.walk(tree)
        if isinstance(node, ast.Call)
        for keyword in node.keywords
        if keyword.arg == "python_callable" and _RUNS_ELSEWHERE.search(ast.unparse(node.func))
    }


def _only_imports(statements: list[ast.stmt]) -> bool:
    return all(isinstance(statement, ast.Import | ast.ImportFrom) for statement in statements)


def _text(node: ast.expr | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
