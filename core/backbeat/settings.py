"""Settings. Each is read from the variable BACKBEAT_<NAME> or, if that is unset, from Airflow's option for it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import msgspec

from backbeat.airflow_config import AirflowConfig, Given, as_boolean, variable_for
from backbeat.errors import InvalidInputError

PREFIX = "BACKBEAT_"

# Tasks run other people's code, so these are left out of their settings and their environment.
PRIVATE = ("database_url", "direct_database_url", "broker_url", "secret_key", "fernet_key")
PRIVATE_VARIABLES = (
    *(PREFIX + name.upper() for name in PRIVATE),
    *(variable_for("core", f"fernet_key{suffix}") for suffix in ("", "_cmd", "_secret")),
)

AIRFLOW_OPTIONS = {
    ("core", "dags_folder"): "dags_folder",
    ("core", "plugins_folder"): "plugins_folder",
    ("core", "fernet_key"): "fernet_key",
    ("core", "default_timezone"): "default_timezone",
    ("core", "dag_concurrency"): "max_active_tasks_per_dag",
    ("core", "max_active_tasks_per_dag"): "max_active_tasks_per_dag",
    ("core", "max_active_runs_per_dag"): "max_active_runs_per_dag",
    ("core", "max_consecutive_failed_dag_runs_per_dag"): "max_consecutive_failed_dag_runs_per_dag",
    ("core", "non_pooled_task_slot_count"): "default_pool_slots",
    ("core", "default_pool_task_slot_count"): "default_pool_slots",
    ("core", "dags_are_paused_at_creation"): "dags_are_paused_at_creation",
    ("core", "default_task_retries"): "default_task_retries",
    ("core", "default_task_retry_delay"): "default_task_retry_delay",
    ("core", "default_task_execution_timeout"): "default_task_execution_timeout",
    ("core", "dag_ignore_file_syntax"): "ignore_file_syntax",
    ("core", "dag_discovery_safe_mode"): "dag_discovery_safe_mode",
    ("core", "dagbag_import_timeout"): "parse_timeout",
    ("scheduler", "catchup_by_default"): "catchup_by_default",
    ("scheduler", "create_cron_data_intervals"): "create_cron_data_intervals",
    ("scheduler", "create_delta_data_intervals"): "create_delta_data_intervals",
}
"""The setting that each of Airflow's options stands for. An old name comes first: only a person would have set it."""

_NO_TIMEOUT = 24 * 60 * 60

Count = Annotated[int, msgspec.Meta(ge=1)]
CountOrZero = Annotated[int, msgspec.Meta(ge=0)]
Seconds = Annotated[float, msgspec.Meta(gt=0)]


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    home: Path
    """Holds the embedded servers' data and the secret key. Default: ~/backbeat."""

    dags_folder: Path
    """Default: `dags` in the home."""

    plugins_folder: Path
    """Default: `plugins` beside the DAG folder."""

    database_url: str | None = None
    """A postgresql:// URL. Unset: an embedded Postgres in the home."""

    direct_database_url: str | None = None
    """Only if `database_url` is a pooler such as PgBouncer: the same database without it, to listen for changes."""

    broker_url: str | None = None
    """A redis:// URL. Unset: an embedded Redis in the home."""

    secret_key: str | None = None
    """Encrypts Variables and Connections. Unset: a key made in the home."""

    fernet_key: str | None = None
    """Airflow's key. `import-airflow` decrypts with it, and a home that has no key yet takes it as its own."""

    airflow_version: Literal[2, 3] | None = None
    """Gives every `airflow` DAG this version's rules. Unset: each file's imports decide."""

    default_timezone: str = "UTC"
    """The zone of a DAG whose start date has none."""

    catchup_by_default: bool | None = None
    """Applies to an `airflow` DAG that does not set `catchup`. Unset: on under Airflow 2's rules, off under 3's."""

    create_cron_data_intervals: bool | None = None
    """Whether a cron run is dated at the tick before its own. Unset: yes under Airflow 2's rules, no under 3's."""

    create_delta_data_intervals: bool | None = None
    """The same for a schedule that is a timedelta."""

    max_active_tasks_per_dag: Count = 16
    """Applies to a DAG that does not set `max_active_tasks`."""

    max_active_runs_per_dag: Count = 16
    """Applies to a DAG that does not set `max_active_runs`."""

    max_consecutive_failed_dag_runs_per_dag: CountOrZero = 0
    """Applies to a DAG that does not set `max_consecutive_failed_dag_runs`. 0 is no limit."""

    default_pool_slots: Annotated[int, msgspec.Meta(ge=-1, lt=2**31)] = -1
    """The size of default_pool in a new database; `backbeat pools set` changes it afterwards. -1 is unlimited."""

    default_task_retries: CountOrZero = 0
    """Applies to a task that does not set `retries`."""

    default_task_retry_delay: Annotated[float, msgspec.Meta(ge=0)] = 300
    """Seconds. Applies to a task that does not set `retry_delay`."""

    default_task_execution_timeout: Seconds | None = None
    """Applies to a task that does not set `execution_timeout`."""

    dags_are_paused_at_creation: bool = True
    """Applies to a DAG that does not set `is_paused_upon_creation`."""

    ignore_file_syntax: Literal["regexp", "glob"] = "regexp"
    """How the lines of an .airflowignore are read. Default: glob if `airflow_version` is 3, else regexp."""

    dag_discovery_safe_mode: bool = True
    """Whether a file is run only if it names Airflow or Backbeat, and a DAG or an asset."""

    parse_timeout: Seconds = 30
    """How long the top level of a DAG file may take."""

    max_log_bytes: Count = 128 * 1024 * 1024
    """How much of one try's output is stored. Past that, only its end is."""

    flower_url: str | None = None
    """Where the pages' link to Flower leads. Unset: port 5555 of the web server's host."""

    lease_seconds: Seconds = 15
    """How long a worker may stay silent before its tries are given up."""

    log_format: Literal["text", "json"] = "text"
    """How services write their own logs. Tasks' logs are not affected."""

    health_port: Annotated[int, msgspec.Meta(ge=1, le=65535)] | None = None
    """Where a service answers `/live` and `/ready`. Each service on a host needs its own. Unset: nowhere."""

    health_host: str = "127.0.0.1"
    """The address of the health port. Kubernetes's HTTP probes need 0.0.0.0."""

    liveness_timeout: Annotated[float, msgspec.Meta(ge=6)] = 120
    """Seconds for which one of a service's loops may be stuck, with no outage to blame, before `/live` fails."""

    retention_days: Annotated[float, msgspec.Meta(gt=0, le=36500)] | None = None
    """Schedulers remove history that is older, as `backbeat db clean` does. Unset: nothing is ever removed."""

    @classmethod
    def load(cls, environ: Mapping[str, str] = os.environ) -> Self:
        given = find_given(environ)
        values = {name: _convert(name, each) for name, each in given.items()}
        home = values.setdefault("home", folder(Path, "~/backbeat"))
        dags = values.setdefault("dags_folder", home / "dags")
        values.setdefault("plugins_folder", dags.parent / "plugins")
        values.setdefault("ignore_file_syntax", "glob" if values.get("airflow_version") == 3 else "regexp")
        return cls(**values)

    @property
    def import_folders(self) -> tuple[Path, ...]:
        """Where DAG files find the project's own modules, after the installed ones."""
        project = self.dags_folder.parent
        usual = (project / name for name in ("config", "include", "src"))
        # The project itself serves the spellings `dags.helpers` and `include.helpers`.
        return (self.dags_folder, self.plugins_folder, project, *filter(Path.is_dir, usual))

    def for_tasks(self) -> Self:
        return msgspec.structs.replace(self, **dict.fromkeys(PRIVATE))


def find_given(environ: Mapping[str, str] = os.environ) -> dict[str, Given]:
    """The text of each setting that is not left at its default, and where it came from."""
    airflow = AirflowConfig(environ)
    found = {name: _ours(name, environ) or _airflows(name, airflow) for name in Settings.__struct_fields__}
    return {name: given for name, given in found.items() if given}


def folder(_type: type, text: str) -> Path:
    """How msgspec reads a path."""
    return Path(text).expanduser().absolute()


def _ours(name: str, environ: Mapping[str, str]) -> Given | None:
    variable = PREFIX + name.upper()
    return Given(environ[variable], variable) if environ.get(variable) else None


def _airflows(name: str, airflow: AirflowConfig) -> Given | None:
    for (section, key), setting in AIRFLOW_OPTIONS.items():
        if setting == name and (given := airflow.find(section, key)) and (text := _respell(name, given.text)):
            return Given(text, given.origin)
    if airflow.home and name in ("dags_folder", "plugins_folder"):
        return Given(f"{airflow.home}/{name.removesuffix('_folder')}", "AIRFLOW_HOME")
    return None


def _respell(name: str, text: str) -> str:
    """Values that only Airflow's options have. None of them can be meant to hold quotes or a comment."""
    text = text.partition(" #")[0].strip().strip("\"'")
    match name, text.lower():
        case "default_timezone", "utc":
            return "UTC"
        case "default_timezone", "system":
            import pendulum

            return pendulum.tz.local_timezone().name
        case "parse_timeout", seconds if seconds.startswith("-") or seconds in ("0", "0.0"):
            return str(_NO_TIMEOUT)
    return text


def _convert(name: str, given: Given) -> Any:
    kind = Settings.__annotations__[name]
    try:
        if kind in (bool, bool | None):
            return as_boolean(given.text)
        return msgspec.convert(given.text, kind, strict=False, dec_hook=folder)
    except (ValueError, msgspec.ValidationError) as error:
        raise InvalidInputError(f"{given.origin}={given.text!r} cannot be used: {error}.") from None
