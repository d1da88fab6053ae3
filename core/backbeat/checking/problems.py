"""Which problem a use in a file's text, or an error from loading the file, amounts to."""

import os
import re
import sys
from functools import cache, cached_property

from backbeat.authoring.arguments import UNSUPPORTED, unsupported
from backbeat.authoring.secrets import connection_in_environment, variable_in_environment
from backbeat.checking.findings import Problem, Status
from backbeat.checking.outline import Kind, Use
from backbeat.checking.packages import is_installed, package_for
from backbeat.checking.project import Need, Project
from backbeat.compat import lookup
from backbeat.compat.names import SERVED
from backbeat.providers.catalog import install_command
from backbeat.settings import Settings

_PLUGIN_NAME = re.compile(r"airflow\.(?:operators|sensors|hooks)\.(\w+)")
_OUR_OBJECT = re.compile(
    r"AttributeError: (type object )?'(\w*DAG|DagRun|TaskInstance|TaskGroup|Variable|Connection|AirflowConfigParser)'"
    r"|AttributeError: module '(airflow|backbeat)\b|cannot import name '\w+' from 'airflow"
)


@cache
def _look_up(name: str) -> lookup.Finding:
    # Asking for a macro would run the plugins, and in this process.
    return lookup.look_up("airflow.macros" if ".macros." in name else name)


class Judge:
    """For the files of one DAG folder."""

    def __init__(self, project: Project, settings: Settings) -> None:
        self._project = project
        self._settings = settings

    def need(self, need: Need) -> Problem | None:
        use = need.use
        match use.kind:
            case Kind.IMPORT if need.found_in:
                cause = f"{use.name} is in {need.found_in}, which is not on the import path."
                return Problem(Status.NEEDS_SETTING, cause, "Add that folder to PYTHONPATH.")
            case Kind.IMPORT if not use.name.startswith("."):
                return self._import(_dotted(use))
            case Kind.ATTRIBUTE if use.name.rpartition(".")[0] in SERVED:
                return self._import(use.name)
            case Kind.ARGUMENT:
                return Problem(Status.UNSUPPORTED, str(unsupported(use.name, UNSUPPORTED[use.name])))
            case Kind.QUERY:
                return self._query(need)
            case Kind.VARIABLE | Kind.CONNECTION if need.at_import:
                return None if _variable_for(use.kind, use.name) in os.environ else _unset(use.kind, use.name)
        return None

    def failure(self, cause: str, traceback: str, unset: list[str]) -> Problem:
        """`cause` is such as "KeyError: 'x'". `unset` is what the file has read that has no value here."""
        if (found := re.match(r"ModuleNotFoundError: No module named '([\w.]+)'", cause)) and (
            problem := self._import(found[1])
        ):
            return problem
        if found := re.search(r"backbeat providers install ([\w-]+)", cause):
            return _needs_provider(found[1])
        if found := re.match(r"VariableNotFound: Variable (.+) does not exist", cause):
            return _unset(Kind.VARIABLE, found[1])
        if found := re.match(r"ConnectionNotFound: The conn_id `(.+?)`", cause):
            return _unset(Kind.CONNECTION, found[1])
        if (found := re.match(r"KeyError: '(.+)'", cause)) and "environ[" in traceback.rpartition('File "')[2]:
            return _unset(Kind.ENVIRONMENT, found[1])
        if found := re.match(r"AirflowConfigException: (The option .* is not set\.) (.*)", cause):
            return Problem(Status.NEEDS_SETTING, found[1], found[2])
        if found := re.search(r"Backbeat (does not|has no) .*", cause):
            return Problem(Status.UNSUPPORTED, found[0])
        if cause.startswith("TypeError: datetime() got an unexpected keyword argument 'tzinfo'"):
            return Problem(Status.UNSUPPORTED, _sentence(cause), "That is pendulum 1's spelling. Write `tz=`.")
        if _OUR_OBJECT.search(cause):
            return Problem(Status.UNSUPPORTED, _sentence(cause), "Backbeat does not have that name.")
        if unset and re.search(r"\bNone(Type)?\b", cause):
            names = ", ".join(dict.fromkeys(unset))
            return Problem(Status.NEEDS_SETTING, _sentence(cause), f"It reads these, which are not set: {names}.")
        python = "{}.{}".format(*sys.version_info)
        hint = f"Python {python} cannot read it." if cause.startswith("SyntaxError") else ""
        return Problem(Status.BROKEN, _sentence(cause), hint)

    def _import(self, name: str) -> Problem | None:
        top = name.partition(".")[0]
        if top == "airflow":
            return self._airflow_name(name)
        if is_installed(name):
            return None
        if self._project.owns(top, self._settings):
            return Problem(Status.BROKEN, f"The project's {top} has no {name.partition('.')[2]}.")
        package = package_for(name)
        return Problem(Status.NEEDS_PACKAGE, f"{top} is not installed.", f"Run `pip install {package}`.", package)

    def _airflow_name(self, name: str) -> Problem | None:
        found = _look_up(name)
        if found.status is lookup.Status.NEEDS_PROVIDER:
            return _needs_provider(str(found.provider))
        plugin = _PLUGIN_NAME.match(name)
        if found.status is lookup.Status.UNSUPPORTED and not (plugin and plugin[1] in self._words_of_plugins):
            return Problem(Status.UNSUPPORTED, f"Backbeat does not have {name}.", found.remedy or "")
        return None

    def _query(self, need: Need) -> Problem | None:
        """A session is taken to be Airflow's if the module names one of Airflow's ways to get one."""
        outline = self._project.outline(need.path)
        names = (_dotted(use) for block in (outline.at_import, *outline.later.values()) for use in block.uses)
        for found in (_look_up(name) for name in names if name.startswith("airflow.")):
            if found.status is lookup.Status.NO_DATABASE:
                return Problem(Status.UNSUPPORTED, "It queries Airflow's own database.", found.remedy or "")
        return None

    @cached_property
    def _words_of_plugins(self) -> set[str]:
        """Among them are the names under which Airflow 1.10 served a plugin's classes."""
        sources = (path.read_text(errors="replace") for path in self._settings.plugins_folder.rglob("*.py"))
        return {word for source in sources if "AirflowPlugin" in source for word in re.findall(r"\w+", source)}


def _dotted(use: Use) -> str:
    return f"{use.name}.{use.member}".rstrip(".")


def _sentence(text: str) -> str:
    return text if text.endswith((".", "?")) else f"{text}."


def _needs_provider(name: str) -> Problem:
    return Problem(
        Status.NEEDS_PROVIDER, f"The {name} provider is not installed.", f"Run `{install_command([name])}`.", name
    )


def _variable_for(kind: Kind, name: str) -> str:
    return variable_in_environment(name) if kind is Kind.VARIABLE else connection_in_environment(name)


def _unset(kind: Kind, name: str) -> Problem:
    if kind is Kind.ENVIRONMENT:
        cause = f"It reads the environment variable {name} at import."
        return Problem(Status.NEEDS_SETTING, cause, "Set it, here and for the scheduler and the workers.")
    remedy = f"`backbeat import-airflow` brings it over; to check further, set {_variable_for(kind, name)}."
    return Problem(Status.NEEDS_SETTING, f"It reads the {kind.name.title()} {name} at import.", remedy)
