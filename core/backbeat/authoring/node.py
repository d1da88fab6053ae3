"""A task as a node of its DAG: what plain and mapped operators have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from backbeat.authoring import scopes
from backbeat.authoring.arguments import (
    COMMON_NAMES,
    RENAMED,
    Callbacks,
    checked,
    inherited_defaults,
    refuse_unknown,
)
from backbeat.authoring.calling import as_list
from backbeat.authoring.edges import connect
from backbeat.authoring.enums import TriggerRule, WeightRule
from backbeat.authoring.exceptions import AirflowException
from backbeat.authoring.helpers import validate_key
from backbeat.authoring.logs import LoggingMixin
from backbeat.authoring.moments import Moment
from backbeat.authoring.params import ParamsDict
from backbeat.authoring.references import sources_in
from backbeat.authoring.setups import SetupTeardownMixin
from backbeat.authoring.templates import Templater
from backbeat.authoring.xcom_arg import PlainXComArg
from backbeat.rules.graph import DEFAULT_POOL, DEFAULT_QUEUE, ExternalTask

if TYPE_CHECKING:
    from pendulum import DateTime

    from backbeat.authoring.context import Context
    from backbeat.authoring.dag import DAG
    from backbeat.authoring.expansion import Expansion
    from backbeat.authoring.groups import MappedTaskGroup, TaskGroup
    from backbeat.authoring.xcom_arg import Output

_PLACEMENT = frozenset({"dag", "task_group", "default_args", "params"})


class _CallbacksAttribute:
    """Reads as it was given or, under Airflow 3's rules, as a list."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, task: AbstractOperator | None, owner: type) -> Any:
        if task is None:
            return None
        given = vars(task).get(self._name)
        if not isinstance(given, list) and task._dag and task._dag.dialect.keeps_callbacks_in_lists:
            given = vars(task)[self._name] = as_list(given)
        return given

    def __set__(self, task: AbstractOperator, callbacks: Callbacks) -> None:
        # A list from `default_args` is shared by all tasks, and what is appended to one task's is for it alone.
        vars(task)[self._name] = list(callbacks) if isinstance(callbacks, list) else callbacks


class AbstractOperator(SetupTeardownMixin, Templater, LoggingMixin):
    """The defaults are the class's, so a task holds only what it was given, and a file of thousands loads quickly."""

    task_id: str
    upstream_task_ids: set[str]
    downstream_task_ids: set[str]

    trigger_rule: str = TriggerRule.ALL_SUCCESS
    depends_on_past = False
    ignore_first_depends_on_past = True
    wait_for_downstream = False
    is_setup = False
    is_teardown = False
    on_failure_fail_dagrun = False

    retries = 0
    retry_delay = timedelta(minutes=5)
    retry_exponential_backoff: bool | float = False
    max_retry_delay: timedelta | None = None
    execution_timeout: timedelta | None = None
    sla: timedelta | None = None

    queue = DEFAULT_QUEUE
    pool = DEFAULT_POOL
    pool_slots = 1
    priority_weight = 1
    weight_rule: str = WeightRule.DOWNSTREAM
    max_active_tis_per_dag: int | None = None
    max_active_tis_per_dagrun: int | None = None

    do_xcom_push = True
    multiple_outputs = False
    map_index_template: str | None = None

    on_execute_callback = _CallbacksAttribute()
    on_success_callback = _CallbacksAttribute()
    on_failure_callback = _CallbacksAttribute()
    on_retry_callback = _CallbacksAttribute()
    on_skipped_callback = _CallbacksAttribute()
    email: str | Iterable[str] | None = None
    email_on_failure = True
    email_on_retry = True

    owner = "airflow"
    doc: str | None = None
    doc_md: str | None = None
    doc_json: str | None = None
    doc_yaml: str | None = None
    doc_rst: str | None = None
    custom_operator_name: str | None = None
    executor: str | None = None
    executor_config: Mapping[str, Any] = {}
    resources: Any = None
    run_as_user: str | None = None

    is_mapped_over = False
    """Another task's number of instances depends on its return value."""
    also_clears: ExternalTask | None = None
    subdag_prefix = ""
    """Inside a SubDagOperator, what goes before the task ids that this task's own code names."""
    own_params: Mapping[str, Any] | None = None
    running_context: Context | None = None

    _dag: DAG | None = None
    _own_expansion: Expansion | None = None
    _own_start_date = Moment()
    _own_end_date = Moment()
    _pre_execute_hook: Callable[[Context], object] | None = None
    _post_execute_hook: Callable[[Context, Any], object] | None = None

    def _take_common_arguments(self, task_id: str, arguments: Mapping[str, Any]) -> None:
        self.task_id = task_id
        self.upstream_task_ids = set()
        self.downstream_task_ids = set()
        self.inlets: list[Any] = []
        self.outlets: list[Any] = []
        if not COMMON_NAMES.issuperset(arguments):
            refuse_unknown(arguments, COMMON_NAMES, f"{self.task_type} {task_id!r}")
        defaults = inherited_defaults(arguments)
        for name, value in (defaults | dict(arguments)).items():
            if value is not None and name in COMMON_NAMES and name not in _PLACEMENT:
                setattr(self, RENAMED.get(name, name), checked(name, value))
        if arguments.get("params") or defaults.get("params"):
            # As in Airflow, this is the one default that beats the task's own argument.
            self.own_params = ParamsDict(arguments.get("params"), defaults.get("params"))
        if self.wait_for_downstream:
            self.depends_on_past = True
        if self.is_teardown:
            self.as_teardown()

    def _join_dag(self, dag: DAG | None, group: TaskGroup | None) -> None:
        """Enter the DAG and group that were named, or those of the open blocks."""
        validate_key(self.task_id)
        dag, group = scopes.place(dag, group)
        if group is not None:
            group.add(self)
        if scopes.current.open_setups:
            scopes.current.open_setups[-1].add_task(self)

    def __repr__(self) -> str:
        return f"<Task({self.task_type}): {self.task_id}>"

    @property
    def operator_class(self) -> type[AbstractOperator]:
        return type(self)

    @property
    def task_type(self) -> str:
        return self.operator_class.__name__

    @property
    def operator_name(self) -> str:
        return self.custom_operator_name or self.operator_class.custom_operator_name or self.task_type

    @property
    def node_id(self) -> str:
        return self.task_id

    @property
    def label(self) -> str:
        """The id without its group's prefix."""
        return self.task_id.removeprefix(self.task_group.child_id("")) if self.task_group else self.task_id

    @cached_property
    def task_display_name(self) -> str:
        return self.task_id

    @property
    def output(self) -> Output:
        """Its return value, as an argument for other tasks."""
        return cast("Output", PlainXComArg(self))

    def get_dag(self) -> DAG | None:
        return self._dag

    def has_dag(self) -> bool:
        return self._dag is not None

    @property
    def dag(self) -> DAG:
        if self._dag is None:
            raise AirflowException(f"Task {self.task_id!r} is not in a DAG yet.")
        return self._dag

    @dag.setter
    def dag(self, dag: DAG) -> None:
        dag.add_task(self)

    @property
    def dag_id(self) -> str:
        return self._dag.dag_id if self._dag else f"adhoc_{self.owner}"

    @property
    def params(self) -> Any:
        """The DAG's params under the task's own. While the task runs, their values for the run."""
        if self.running_context is not None:
            return self.running_context["params"]
        # Kept, so that `task.params["name"] = value` in a DAG file has its effect.
        self.own_params = ParamsDict(self._dag.params if self._dag else None, self.own_params)
        return self.own_params

    @params.setter
    def params(self, values: Mapping[str, Any] | None) -> None:
        self.own_params = values
        if self.running_context is not None:
            self.running_context["params"] = values

    # What is assigned to these two reads back as it is: many operators keep the range of a query under their names.

    @property
    def start_date(self) -> Any:
        return vars(self)["start_date"] if "start_date" in vars(self) else self.get_date_limits()[0]

    @start_date.setter
    def start_date(self, value: Any) -> None:
        vars(self)["start_date"] = value
        if isinstance(value, datetime | None):
            self._own_start_date = value

    @property
    def end_date(self) -> Any:
        return vars(self)["end_date"] if "end_date" in vars(self) else self.get_date_limits()[1]

    @end_date.setter
    def end_date(self, value: Any) -> None:
        vars(self)["end_date"] = value
        if isinstance(value, datetime | None):
            self._own_end_date = value

    def get_date_limits(self) -> tuple[DateTime | None, DateTime | None]:
        """The first and the last logical date that it runs for: its own, within its DAG's."""
        starts = (self._own_start_date, self._dag.start_date if self._dag else None)
        ends = (self._own_end_date, self._dag.end_date if self._dag else None)
        return max(filter(None, starts), default=None), min(filter(None, ends), default=None)

    @property
    def mapped_group(self) -> MappedTaskGroup | None:
        return self.task_group.mapped_group if self.task_group else None

    @property
    def expansion(self) -> Expansion | None:
        """What it is mapped over, by itself or with its group."""
        group = self.mapped_group
        return group.expansion if group else self._own_expansion

    def templated_values(self) -> list[Any]:
        """The values that may refer to other tasks' outputs."""
        raise NotImplementedError

    def set_xcomargs_dependencies(self) -> None:
        """Draw an edge from each task whose output is among the arguments."""
        if sources := sources_in(self.templated_values()):
            connect(sources, self)

    @property
    def roots(self) -> Sequence[AbstractOperator]:
        return [self]

    @property
    def leaves(self) -> Sequence[AbstractOperator]:
        return [self]

    @property
    def upstream_list(self) -> list[AbstractOperator]:
        return self.get_direct_relatives(upstream=True)

    @property
    def downstream_list(self) -> list[AbstractOperator]:
        return self.get_direct_relatives(upstream=False)

    def get_direct_relative_ids(self, upstream: bool = False) -> set[str]:
        return self.upstream_task_ids if upstream else self.downstream_task_ids

    def get_direct_relatives(self, upstream: bool = False) -> list[AbstractOperator]:
        return [self.dag.task_dict[task_id] for task_id in sorted(self.get_direct_relative_ids(upstream))]

    def get_flat_relative_ids(self, upstream: bool = False) -> set[str]:
        """The ids of all of its descendants, or ancestors."""
        return self.dag.reachable(self.get_direct_relative_ids(upstream), upstream=upstream)

    def get_flat_relatives(self, upstream: bool = False) -> list[AbstractOperator]:
        return [self.dag.task_dict[task_id] for task_id in sorted(self.get_flat_relative_ids(upstream))]
