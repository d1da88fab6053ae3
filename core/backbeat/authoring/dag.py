"""A DAG: tasks, the edges between them, and when they run."""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, InitVar, dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from backbeat.authoring import scopes
from backbeat.authoring.arguments import Callbacks, unsupported
from backbeat.authoring.calling import as_list
from backbeat.authoring.dag_edits import DagEdits
from backbeat.authoring.dag_history import DagHistory
from backbeat.authoring.dag_run import DagRun
from backbeat.authoring.dialects import BACKBEAT, Dialect
from backbeat.authoring.edges import DependencyMixin
from backbeat.authoring.exceptions import AirflowException, TaskNotFound
from backbeat.authoring.groups import RootGroup, TaskGroup
from backbeat.authoring.helpers import import_string, validate_key
from backbeat.authoring.ids import Ids
from backbeat.authoring.logs import LoggingMixin
from backbeat.authoring.moments import Moment, as_datetime
from backbeat.authoring.ordering import topological_order
from backbeat.authoring.params import DagParam, ParamsDict
from backbeat.authoring.schedules import timetable_for
from backbeat.authoring.timezone import parse_timezone
from backbeat.authoring.unset import NOTSET
from backbeat.errors import NotFoundError
from backbeat.rules.cron import PRESETS
from backbeat.rules.zones import zone_name

if TYPE_CHECKING:
    import jinja2
    from pendulum import FixedTimezone, Timezone

    from backbeat.authoring.node import AbstractOperator

_Nodes = TypeVar("_Nodes", bound=DependencyMixin | Sequence[DependencyMixin])

# Named, not imported: it brings the whole engine, which a DAG file otherwise never loads.
_TESTING = "backbeat.testing.script"
# Named too, as the operators are built on this package.
_TASK_DECORATOR = "backbeat.operators.decorators.task"

PACKAGE_FOLDER = f"{Path(__file__).parents[1]}{os.sep}"


class _Tags(list[str]):
    """A list in Airflow 2 and a set in Airflow 3. Files and policies add to it in either way."""

    add = list.append
    update = list.extend


@dataclass(eq=False, repr=False)
class DAG(DagHistory, DagEdits, LoggingMixin):
    """Tasks join it inside `with DAG(...):`, through their `dag` argument, or by an edge to one of its tasks."""

    dag_id: str = ""
    description: str | None = None
    schedule: Any = NOTSET
    """A cron string or preset, a timedelta, a timetable, assets, or None for a DAG that is only triggered."""
    _: KW_ONLY
    start_date: Moment = Moment()  # noqa: RUF009
    end_date: Moment = Moment()  # noqa: RUF009
    catchup: bool | None = None
    default_args: dict[str, Any] = field(default_factory=dict)
    params: Any = None

    max_active_runs: int = field(default_factory=lambda: scopes.current_settings().max_active_runs_per_dag)
    max_active_tasks: int = field(default_factory=lambda: scopes.current_settings().max_active_tasks_per_dag)
    max_consecutive_failed_dag_runs: int = field(
        default_factory=lambda: scopes.current_settings().max_consecutive_failed_dag_runs_per_dag
    )
    dagrun_timeout: timedelta | None = None
    fail_fast: bool = False
    is_paused_upon_creation: bool | None = None
    auto_register: bool = True

    on_success_callback: Callbacks = None
    on_failure_callback: Callbacks = None
    sla_miss_callback: Callable[..., object] | Sequence[Callable[..., object]] | None = None

    template_searchpath: str | Path | Sequence[str | Path] | None = None
    template_undefined: type[jinja2.Undefined] | None = None
    user_defined_macros: Mapping[str, Any] | None = None
    user_defined_filters: Mapping[str, Any] | None = None
    jinja_environment_kwargs: Mapping[str, Any] | None = None
    render_template_as_native_obj: bool = False

    dag_display_name: str | None = None
    doc_md: str | None = None
    tags: Collection[str] = field(default_factory=list)

    # Older spellings.
    schedule_interval: Any = NOTSET
    timetable: Any = None
    concurrency: int | None = None
    fail_stop: bool = False

    # Settings of Airflow's pages and DAG bundles, which change no result.
    default_view: str | None = None
    orientation: str | None = None
    owner_links: Mapping[str, str] | None = None
    access_control: Mapping[str, Any] | None = None
    full_filepath: str | None = None
    disable_bundle_versioning: bool = False
    rerun_with_latest_version: bool | None = None

    deadline: InitVar[object] = None
    allowed_run_types: InitVar[object] = None

    def __post_init__(self, deadline: object, allowed_run_types: object) -> None:
        validate_key(self.dag_id)
        if deadline:
            raise unsupported("deadline", "use `dagrun_timeout` and `on_failure_callback`, or a task's `sla`")
        if allowed_run_types:
            raise unsupported("allowed_run_types", "check `dag_run.run_type` in a first task instead")
        self.fileloc, self.line = _definition_site()
        self.dialect = self._choose_dialect()
        self.dag_display_name = self.dag_display_name or self.dag_id
        self.default_args = dict(self.default_args or {})
        self.params = ParamsDict(self.params, self.default_args.pop("params", None))
        self.tags = _Tags([self.tags] if isinstance(self.tags, str) else self.tags or ())
        self.catchup = self.dialect.default_catchup if self.catchup is None else self.catchup
        self.max_active_tasks = self.concurrency = self.concurrency or self.max_active_tasks
        self.fail_fast = self.fail_stop = self.fail_fast or self.fail_stop
        self._set_schedule()

        self.ids = Ids(self.dag_id)
        self.task_dict: dict[str, AbstractOperator] = {}
        self.task_group: TaskGroup = RootGroup(self)
        self.task_group_dict: dict[str, TaskGroup] = {}
        self.edge_labels: dict[tuple[str, str], str] = {}
        self.parent_dag: DAG | None = None
        self._environments: dict[bool, jinja2.Environment] = {}

    def _choose_dialect(self) -> Dialect:
        return BACKBEAT

    def _set_schedule(self) -> None:
        spellings = (self.schedule, self.schedule_interval, self.timetable or NOTSET)
        given = [schedule for schedule in spellings if schedule is not NOTSET]
        if sum(schedule is not None for schedule in given) > 1:
            raise AirflowException("Give a DAG only one of `schedule`, `schedule_interval` and `timetable`.")
        schedule = next((one for one in given if one is not None), None) if given else self.dialect.default_schedule
        self.has_default_schedule = not given
        self.schedule = self.schedule_interval = schedule
        self.timetable = timetable_for(schedule, self.timezone_name, self.dialect)

    def __repr__(self) -> str:
        return f"<DAG: {self.dag_id}>"

    def __enter__(self) -> Self:
        scopes.current.open_dags.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        scopes.current.open_dags.pop()
        if self.auto_register and scopes.current.path:
            scopes.current.registered.append(self)

    def __rshift__(self, tasks: _Nodes) -> _Nodes:
        """Airflow 1.10's `dag >> task`."""
        for node in [tasks] if isinstance(tasks, DependencyMixin) else tasks:
            self.add_tasks(node.roots)
        return tasks

    __lshift__ = __rshift__

    @property
    def timezone_name(self) -> str:
        """The zone of the start date, or else the default one."""
        for start in (vars(self)["start_date"], self.default_args.get("start_date")):
            if start and (tzinfo := as_datetime(start).tzinfo):
                return zone_name(tzinfo)
        return scopes.current_settings().default_timezone

    @property
    def timezone(self) -> Timezone | FixedTimezone:
        return parse_timezone(self.timezone_name)

    @property
    def normalized_schedule_interval(self) -> Any:
        """A preset as its cron expression."""
        if not isinstance(self.schedule, str):
            return self.schedule
        return None if self.schedule == "@once" else PRESETS.get(self.schedule, self.schedule)

    @property
    def is_subdag(self) -> bool:
        return self.parent_dag is not None

    @property
    def safe_dag_id(self) -> str:
        return self.dag_id.replace(".", "__dot__")

    @property
    def folder(self) -> str:
        return str(Path(self.fileloc).parent)

    @property
    def relative_fileloc(self) -> Path:
        return scopes.within_dags_folder(Path(self.fileloc))

    @property
    def filepath(self) -> str:
        return str(self.relative_fileloc)

    @property
    def template_folders(self) -> list[str]:
        return [self.folder, *map(str, as_list(self.template_searchpath))]

    @property
    def owner(self) -> str:
        return ", ".join(sorted({task.owner for task in self.tasks}))

    @property
    def tasks(self) -> list[AbstractOperator]:
        return list(self.task_dict.values())

    @property
    def task_ids(self) -> list[str]:
        return list(self.task_dict)

    @property
    def task_count(self) -> int:
        return len(self.task_dict)

    @property
    def roots(self) -> list[AbstractOperator]:
        return [task for task in self.tasks if not task.upstream_task_ids]

    @property
    def leaves(self) -> list[AbstractOperator]:
        return [task for task in self.tasks if not task.downstream_task_ids]

    @property
    def teardowns(self) -> list[AbstractOperator]:
        return [task for task in self.tasks if task.is_teardown]

    @property
    def task(self) -> Any:
        """`@dag.task` is `@task` for this DAG, inside its `with` block or not."""
        return functools.partial(import_string(_TASK_DECORATOR), dag=self)

    def has_task(self, task_id: str) -> bool:
        return task_id in self.task_dict

    def has_task_group(self, task_group_id: str) -> bool:
        return task_group_id in self.task_group_dict

    def get_task(self, task_id: str) -> AbstractOperator:
        if task_id not in self.task_dict:
            raise TaskNotFound(str(NotFoundError.among("task", task_id, self.task_dict, f"DAG {self.dag_id!r}")))
        return self.task_dict[task_id]

    def add_task(self, task: AbstractOperator) -> None:
        if task.get_dag() is not self:
            self.task_group.add(task)

    def add_tasks(self, tasks: Iterable[AbstractOperator]) -> None:
        for task in tasks:
            self.add_task(task)

    def set_dependency(self, upstream_task_id: str, downstream_task_id: str) -> None:
        self.get_task(upstream_task_id).set_downstream(self.get_task(downstream_task_id))

    def topological_sort(self) -> list[AbstractOperator]:
        return topological_order(self)

    def reachable(self, task_ids: Iterable[str], *, upstream: bool = False) -> set[str]:
        """These tasks and all of their descendants, or ancestors."""
        found = set(task_ids)
        pending = list(found)
        while pending:
            new = self.task_dict[pending.pop()].get_direct_relative_ids(upstream) - found
            found |= new
            pending.extend(new)
        return found

    def partial_subset(
        self,
        task_ids_or_regex: str | re.Pattern[str] | Iterable[str] = (),
        include_downstream: bool = False,
        include_upstream: bool = True,
        include_direct_upstream: bool = False,
        *,
        task_ids: str | Iterable[str] = (),
    ) -> DAG:
        """A copy with only some tasks, and their setups and teardowns. `task_ids` is Airflow 3's name."""
        from backbeat.authoring import dag_subset

        named = dag_subset.named(self, task_ids_or_regex or task_ids)
        chosen = self.reachable(named) if include_downstream else set(named)
        if include_upstream:
            chosen |= self.reachable(named, upstream=True)
        chosen |= dag_subset.setups_and_teardowns(self, chosen)
        if include_direct_upstream:
            chosen = chosen.union(*(self.task_dict[task_id].upstream_task_ids for task_id in chosen))
        return dag_subset.subset(self, chosen)

    sub_dag = partial_subset

    def param(self, name: str, default: Any = NOTSET) -> Any:
        """Declare a param, and get an argument for tasks that has its value in each run."""
        if default is not NOTSET:
            self.params[name] = default
        return DagParam(name)

    def get_template_env(self, *, native: bool | None = None, force_sandboxed: bool = False) -> jinja2.Environment:
        from backbeat.authoring import jinja

        native = not force_sandboxed and (self.render_template_as_native_obj if native is None else native)
        if native not in self._environments:
            self._environments[native] = jinja.environment(self, native)
        return self._environments[native]

    def test(
        self,
        execution_date: datetime | None = None,
        run_conf: dict[str, Any] | None = None,
        conn_file_path: str | None = None,
        variable_file_path: str | None = None,
        *,
        logical_date: datetime | None = None,
        run_after: datetime | None = None,
        use_executor: bool = True,
    ) -> DagRun:
        """Run it once on throwaway servers, print its logs, and give the finished run. Tasks always run on a worker."""
        date = logical_date or execution_date or run_after
        run: DagRun = import_string(f"{_TESTING}.run_dag")(self, date, run_conf, variable_file_path, conn_file_path)
        return run

    def cli(self) -> None:
        """Take a `dags` or `tasks` command, less the DAG's id, from the script's arguments, and run it likewise."""
        import_string(f"{_TESTING}.run_command")(self)


def _definition_site() -> tuple[str, int]:
    """The DAG file and its line that is making a DAG, be it through a helper module."""
    frame, wanted = sys._getframe(), scopes.current.path
    while frame.f_back is not None:
        frame = frame.f_back
        file = frame.f_code.co_filename
        if file == wanted or not (wanted or file.startswith((PACKAGE_FOLDER, "<string>"))):
            return file, frame.f_lineno
    return wanted or "", 1
