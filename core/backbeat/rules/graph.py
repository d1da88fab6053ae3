"""A DAG's tasks and edges as plain data: all that the engine knows of them.

A graph is stored once for each version of a DAG, so nothing here may change between two parses of the same file.
"""

from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

DEFAULT_POOL = "default_pool"
DEFAULT_QUEUE = "default"
MAX_TASKS = 50_000
RETURN_VALUE = "return_value"
UNMAPPED = -1
"""The map index of a plain task, and of a mapped task that has not expanded."""


class TaskKey(NamedTuple):
    """One instance of a task in one run. This is all that a Celery message says."""

    run_pk: int
    task_id: str
    map_index: int


class Fixed(Struct, frozen=True, tag=True):
    """The length of a list or dict written in the DAG file."""

    length: int


class Pulled(Struct, frozen=True, tag=True):
    """The length of an upstream XCom or, if that task is mapped, the number of its instances that stored one."""

    task_id: str
    key: str = RETURN_VALUE


class Combined(Struct, frozen=True, tag=True):
    """Several lengths made one: `product` for expand, `sum` for concat, `min` for zip, `max` for a padded zip."""

    how: str
    parts: "tuple[Length, ...]"


Length = Fixed | Pulled | Combined


class RetryPolicy(Struct, frozen=True, omit_defaults=True):
    retries: int = 0
    delay: float = 300
    backoff: float = 0
    """The delay's growth for each try; 0 keeps it constant."""
    max_delay: float | None = None


class AssetSpec(Struct, frozen=True, omit_defaults=True):
    uri: str
    name: str


class ExternalTask(Struct, frozen=True):
    """A task of another DAG, in the run that has the same logical date."""

    dag_id: str
    task_id: str


class TaskSpec(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """Durations are seconds."""

    task_id: str
    operator: str
    upstream: tuple[str, ...] = ()
    trigger_rule: str = "all_success"
    retry: RetryPolicy = RetryPolicy()
    execution_timeout: float | None = None
    sla: float | None = None

    queue: str = DEFAULT_QUEUE
    pool: str = DEFAULT_POOL
    pool_slots: int = 1
    priority: int = 1
    """`priority_weight` after its weight rule has been applied. Higher goes first."""
    max_active_tis_per_dag: int | None = None
    max_active_tis_per_dagrun: int | None = None
    depends_on_past: bool = False
    wait_for_downstream: bool = False
    ignore_first_depends_on_past: bool = True

    is_setup: bool = False
    is_teardown: bool = False
    on_failure_fail_dagrun: bool = False

    expansion: Length | None = None
    """How many instances a mapped task, or a member of a mapped group, has."""
    mapped_group: str | None = None
    """An edge between two members of one mapped group joins equal map indexes only."""
    inputs: tuple[str, ...] = ()
    """Tasks whose return value its arguments name; those values are fetched along with the claim."""
    outlets: tuple[AssetSpec, ...] = ()
    also_clears: ExternalTask | None = None
    """What an `ExternalTaskMarker` points to."""
    alerts_on_failure: bool = False
    """It has a failure or retry callback or e-mail, which must also fire when its process or worker dies."""

    group_id: str | None = None
    display_name: str | None = None
    owner: str = "airflow"
    doc_md: str | None = None


class GroupSpec(Struct, frozen=True, omit_defaults=True):
    group_id: str
    label: str
    parent_id: str | None = None
    tooltip: str = ""


class EdgeLabel(Struct, frozen=True):
    upstream: str
    downstream: str
    label: str


class Graph(Struct, frozen=True, omit_defaults=True, dict=True):
    tasks: tuple[TaskSpec, ...]
    """Every task comes after all of its parents."""
    groups: tuple[GroupSpec, ...] = ()
    labels: tuple[EdgeLabel, ...] = ()

    @cached_property
    def by_id(self) -> dict[str, TaskSpec]:
        return {task.task_id: task for task in self.tasks}

    @cached_property
    def positions(self) -> dict[str, int]:
        return {task.task_id: position for position, task in enumerate(self.tasks)}

    @cached_property
    def children(self) -> dict[str, list[TaskSpec]]:
        children: dict[str, list[TaskSpec]] = {task.task_id: [] for task in self.tasks}
        for task in self.tasks:
            for parent in task.upstream:
                children[parent].append(task)
        return children
