"""What an import did, or would do."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from backbeat.importing.history import UnfinishedRun


@dataclass
class Report:
    """The keys of `brought`, `present` and `kept` are nouns, such as "Variable"."""

    airflow_version: int
    brought: Counter[str] = field(default_factory=Counter)
    present: Counter[str] = field(default_factory=Counter)
    kept: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """Things that differ here, and were left as they are."""
    unpaused: list[str] = field(default_factory=list)

    locked: list[str] = field(default_factory=list)
    """Variables and Connections that the key does not open."""
    not_loaded: list[str] = field(default_factory=list)
    """DAGs that Airflow has, and that no file here defines."""
    runs_of_deleted_dags: int = 0
    unknown_tasks: set[str] = field(default_factory=set)
    pickled_confs: int = 0
    unfinished: list[UnfinishedRun] = field(default_factory=list)
    passed_over: list[UnfinishedRun] = field(default_factory=list)
    """Unfinished runs of dates that the schedule is already past."""
    other_rules: list[str] = field(default_factory=list)
    """Scheduled DAGs that get the other Airflow version's dates here."""
