"""The whole schema. Migrations must add up to it, which a test checks."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Index, Integer, Table, Text, text
from sqlalchemy.dialects.postgresql import ARRAY, BYTEA, JSON

from backbeat.rules.states import FINISHED_TASK_STATES, RunState

metadata = sa.MetaData(
    naming_convention={
        "pk": "%(table_name)s_pkey",
        "fk": "%(table_name)s_%(column_0_name)s_fkey",
        "uq": "%(table_name)s_%(column_0_N_name)s_key",
    }
)

Time = sa.DateTime(timezone=True)
Id = Text(collation="C")
"""Identifiers sort and compare by bytes: the same on every server, and quicker."""


def _required(name: str, kind: Any, *more: Any, default: str | None = None) -> Column[Any]:
    return Column(name, kind, *more, nullable=False, server_default=None if default is None else text(default))


def _serial() -> Column[int]:
    return Column("id", BigInteger, sa.Identity(), primary_key=True)


def _owned_by(target: str) -> ForeignKey:
    return ForeignKey(target, ondelete="CASCADE")


def _one_of(states: Any) -> str:
    return f"state IN ({', '.join(repr(str(state)) for state in sorted(states))})"


PHASE = f"(CASE WHEN {_one_of(FINISHED_TASK_STATES)} THEN state ELSE 'none' END)"
"""A task's state as trigger rules see it: every unfinished state is one."""

RUN_DATE = "coalesce(logical_date, run_after)"
"""A run's `dated`, spelled out so that the planner cannot look for an unfinished run in a DAG's whole history."""


def _task_key() -> list[Any]:
    return [
        Column("run_pk", BigInteger, primary_key=True),
        Column("task_id", Id, primary_key=True),
        Column("map_index", Integer, primary_key=True),
    ]


def _part_of_run() -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(["run_pk"], ["run.id"], ondelete="CASCADE")


installation = Table(
    "installation",
    metadata,
    Column("only_row", Boolean, primary_key=True, server_default=text("true")),
    _required("key_check", Text),
    sa.CheckConstraint("only_row", name="installation_has_one_row"),
)

service = Table(
    "service",
    metadata,
    Column("id", Id, primary_key=True),
    _required("kind", Text),
    _required("hostname", Text),
    _required("pid", Integer),
    _required("scope", Id),
    _required("queues", ARRAY(Text)),
    _required("slots", Integer),
    _required("started_at", Time, default="now()"),
    _required("heartbeat_at", Time),
    _required("alive_until", Time),
    Column("synced_at", Time),
)

source = Table("source", metadata, Column("digest", Id, primary_key=True), _required("text", Text))

dag_version = Table(
    "dag_version",
    metadata,
    _serial(),
    _required("dag_id", Id),
    _required("digest", Id),
    _required("graph", JSON),
    _required("source_digest", Id, ForeignKey("source.digest")),
    _required("created_at", Time, default="now()"),
    sa.UniqueConstraint("dag_id", "digest"),
    Index("dag_version_by_source", "source_digest"),
)

dag = Table(
    "dag",
    metadata,
    Column("dag_id", Id, primary_key=True),
    _required("filepath", Id),
    _required("spec", JSON),
    _required("version_id", BigInteger, ForeignKey("dag_version.id")),
    _required("is_paused", Boolean),
    _required("is_stale", Boolean, default="false"),
    _required("parsed_at", Time),
    _required("max_active_runs", Integer),
    _required("max_active_tasks", Integer),
    _required("asset_keys", ARRAY(Text)),
    # Kept here, not read from the runs, so that deleting old runs never makes catch-up repeat a date.
    Column("last_interval", JSON),
    Column("next_run", JSON),
    Column("next_run_after", Time),
    Index("dag_by_file", "filepath"),
    Index("dag_due", "next_run_after", postgresql_where=text("NOT is_paused AND NOT is_stale")),
)

import_error = Table(
    "import_error",
    metadata,
    Column("filepath", Id, primary_key=True),
    _required("error", Text),
    _required("parsed_at", Time, default="now()"),
)

backfill = Table(
    "backfill",
    metadata,
    _serial(),
    _required("dag_id", Id, _owned_by("dag.dag_id")),
    _required("from_date", Time),
    _required("to_date", Time),
    _required("max_active_runs", Integer),
    _required("run_backwards", Boolean),
    _required("reprocess_behavior", Text),
    _required("is_paused", Boolean, default="false"),
    _required("is_cancelled", Boolean, default="false"),
    _required("created_at", Time, default="now()"),
    Column("completed_at", Time),
    Index("backfill_open", "dag_id", postgresql_where=text("completed_at IS NULL")),
)

run = Table(
    "run",
    metadata,
    _serial(),
    _required("dag_id", Id, _owned_by("dag.dag_id")),
    _required("run_id", Id),
    _required("run_type", Text),
    _required("state", Text, default="'queued'"),
    _required("run_after", Time),
    Column("logical_date", Time),
    Column("data_interval_start", Time),
    Column("data_interval_end", Time),
    Column("dated", Time, sa.Computed(RUN_DATE, persisted=True), nullable=False),
    _required("conf", JSON, default="'{}'"),
    _required("queued_at", Time, default="now()"),
    Column("start_date", Time),
    Column("end_date", Time),
    Column("deadline", Time),
    Column("version_id", BigInteger, ForeignKey("dag_version.id")),
    Column("backfill_id", BigInteger, ForeignKey("backfill.id", ondelete="SET NULL")),
    _required("clear_number", Integer, default="0"),
    Column("error", Text),
    _required("ignores_pause", Boolean, default="false"),
    # It went back to the queue half done, to make room for an earlier run, and has not been cleared since.
    _required("stepped_back", Boolean, default="false"),
    # A backfill made it, and the schedule has since passed over its date.
    _required("is_owed", Boolean, default="false"),
    # When it was brought over from Airflow, where it ran.
    Column("imported_at", Time),
    # Empty, or the name of the one command whose private scheduler and worker serve this run.
    _required("scope", Id, default="''"),
    sa.UniqueConstraint("dag_id", "run_id"),
    sa.UniqueConstraint("dag_id", "logical_date"),
    sa.CheckConstraint(_one_of(RunState), name="run_state"),
    Index("run_by_date", "dag_id", "dated", "id"),
    Index("run_by_backfill", "backfill_id", "end_date", postgresql_where=text("backfill_id IS NOT NULL")),
    Index(
        "run_waiting",
        "scope",
        "dag_id",
        text("coalesce(backfill_id, 0)"),
        "run_after",
        "id",
        postgresql_where=text("state = 'queued'"),
    ),
    # The second half of its predicate is always true: it keeps the planner from taking this index for `run_waiting`.
    Index(
        "run_waiting_by_date",
        "scope",
        "dag_id",
        text("coalesce(backfill_id, 0)"),
        text(RUN_DATE),
        postgresql_where=text(f"state = 'queued' AND {RUN_DATE} IS NOT NULL"),
    ),
    Index("run_active", "scope", "dag_id", postgresql_where=text("state = 'running'")),
    # Without it, removing one unused version would read every run.
    Index("run_by_version", "version_id", postgresql_where=text("version_id IS NOT NULL")),
    Index("run_failed", "end_date", postgresql_where=text("state = 'failed'")),
)

task_instance = Table(
    "task_instance",
    metadata,
    *_task_key(),
    _required("state", Text, default="'none'"),
    _required("try_number", Integer, default="0"),
    _required("max_tries", Integer),
    # Copied from the run and its graph, so that admitting and claiming a task need no join.
    _required("dag_id", Id),
    _required("scope", Id),
    _required("version_id", BigInteger),
    _required("ignores_pause", Boolean),
    _required("position", Integer),
    _required("priority", Integer),
    _required("queue", Id),
    _required("pool", Id),
    _required("pool_slots", Integer),
    _required("lane", Id),
    Column("task_limit", Integer),
    Column("run_limit", Integer),
    _required("inputs", ARRAY(Text)),
    Column("parked_at", Time),
    # The present claim.
    Column("token", Id),
    Column("lease_until", Time),
    Column("hostname", Text),
    Column("queued_at", Time),
    Column("published_at", Time),
    Column("first_start_date", Time),
    Column("start_date", Time),
    Column("end_date", Time),
    Column("wake_at", Time),
    Column("sla_at", Time),
    # The next claim goes on with the same try, after a reschedule or a deferral.
    _required("continues", Boolean, default="false"),
    _required("reschedules", Integer, default="0"),
    # Encrypted, as a trigger's arguments may hold secrets.
    Column("deferral", Text),
    Column("resumption", Text),
    Column("error", Text),
    Column("skips", ARRAY(Text)),
    Column("rendered_map_index", Text),
    _part_of_run(),
    # Its predicate is always true: it keeps the planner from taking this index for a lookup by key.
    Index("task_progress", "run_pk", text(PHASE), "position", "map_index", postgresql_where=text("position >= 0")),
    Index(
        "task_parked",
        "scope",
        "dag_id",
        "lane",
        text("priority DESC"),
        "parked_at",
        "run_pk",
        "position",
        "map_index",
        postgresql_where=text("state = 'scheduled'"),
    ),
    Index("task_active", "scope", "dag_id", postgresql_where=text("state IN ('queued', 'running', 'restarting')")),
    Index("task_deferred", "scope", "queue", postgresql_where=text("state = 'deferred'")),
    Index("task_asleep", "scope", "wake_at", postgresql_where=text("wake_at IS NOT NULL")),
    Index("task_with_sla", "scope", "sla_at", postgresql_where=text("sla_at IS NOT NULL")),
)

task_try = Table(
    "task_try",
    metadata,
    *_task_key(),
    Column("try_number", Integer, primary_key=True),
    _required("state", Text),
    Column("hostname", Text),
    Column("queued_at", Time),
    Column("start_date", Time),
    Column("end_date", Time),
    Column("error", Text),
    Column("rendered", JSON),
    _part_of_run(),
)

task_log = Table(
    "task_log",
    metadata,
    *_task_key(),
    Column("try_number", Integer, primary_key=True),
    # The offset of the chunk's first byte in the try's log.
    Column("start", BigInteger, primary_key=True),
    _required("chunk", BYTEA),
    _part_of_run(),
)

xcom = Table(
    "xcom",
    metadata,
    *_task_key(),
    Column("key", Id, primary_key=True),
    _required("value", Text),
    Column("length", Integer),
    _required("timestamp", Time, default="clock_timestamp()"),
    _part_of_run(),
    sa.CheckConstraint("octet_length(value) <= 49152", name="xcom_fits"),
)

callback = Table(
    "callback",
    metadata,
    _serial(),
    _required("run_pk", BigInteger),
    _required("job", JSON),
    _required("queue", Id),
    _required("published_at", Time, default="now()"),
    _part_of_run(),
    Index("callback_by_run", "run_pk"),
)

pool = Table(
    "pool",
    metadata,
    Column("name", Id, primary_key=True),
    # -1 is unlimited.
    _required("slots", Integer),
    Column("description", Text),
    _required("include_deferred", Boolean, default="false"),
    sa.CheckConstraint("slots >= -1", name="pool_slots"),
)

variable = Table(
    "variable",
    metadata,
    Column("key", Id, primary_key=True),
    _required("encrypted", Text),
    Column("description", Text),
)

connection = Table("connection", metadata, Column("conn_id", Id, primary_key=True), _required("encrypted", Text))

asset_event = Table(
    "asset_event",
    metadata,
    _serial(),
    _required("asset", JSON),
    _required("aliases", ARRAY(Text)),
    _required("keys", ARRAY(Text)),
    _required("extra", JSON),
    _required("timestamp", Time, default="clock_timestamp()"),
    Column("source_dag_id", Id),
    Column("source_run_id", Id),
    Column("source_task_id", Id),
    _required("source_map_index", Integer, default="-1"),
    Index("asset_event_by_key", "keys", postgresql_using="gin"),
)

asset_delivery = Table(
    "asset_delivery",
    metadata,
    Column("dag_id", Id, _owned_by("dag.dag_id"), primary_key=True),
    Column("event_id", BigInteger, _owned_by("asset_event.id"), primary_key=True),
    # The run that the event started; empty while the DAG waits for its other assets.
    Column("run_pk", BigInteger, _owned_by("run.id")),
    Index("asset_delivery_by_run", "run_pk"),
    Index("asset_delivery_by_event", "event_id"),
)

account = Table(
    "account",
    metadata,
    _serial(),
    _required("username", Id),
    _required("role", Text),
    _required("password_hash", Text),
    _required("first_name", Text),
    _required("last_name", Text),
    _required("email", Text),
    _required("created_at", Time, default="now()"),
    sa.UniqueConstraint("username"),
)

token = Table(
    "token",
    metadata,
    _serial(),
    _required("digest", Id),
    _required("username", Id, _owned_by("account.username")),
    _required("kind", Text),
    _required("name", Text),
    _required("created_at", Time, default="now()"),
    Column("expires_at", Time),
    sa.UniqueConstraint("digest"),
    Index("token_by_user", "username"),
    Index("token_by_expiry", "expires_at"),
)

failed_login = Table(
    "failed_login",
    metadata,
    _required("username", Id),
    _required("address", Text),
    _required("at", Time, default="now()"),
    Index("failed_login_by_time", "at"),
)

audit = Table(
    "audit",
    metadata,
    _serial(),
    _required("at", Time, default="now()"),
    _required("username", Id),
    _required("via", Text),
    _required("event", Text),
    Column("dag_id", Id),
    Column("run_id", Id),
    _required("details", JSON),
    Index("audit_by_run", "dag_id", "run_id"),
)

# Running totals for the metrics.
tally = Table(
    "tally",
    metadata,
    Column("metric", Id, primary_key=True),
    Column("subject", Id, primary_key=True),
    Column("part", Id, primary_key=True),
    _required("count", BigInteger),
    _required("seconds", sa.Double),
)

# What people write about a run, under an empty task id, or about one of its tasks.
note = Table("note", metadata, *_task_key(), _required("text", Text), _part_of_run())

# Whether a transaction committed, for a sender whose connection broke before the answer came.
receipt = Table(
    "receipt",
    metadata,
    Column("id", Id, primary_key=True),
    _required("committed", Boolean),
    _required("at", Time, default="now()"),
    Index("receipt_by_time", "at"),
)

# A question that only user code can answer, from a process that must run none. Both sides are encrypted.
errand = Table(
    "errand",
    metadata,
    _serial(),
    Column("question", Text),
    Column("answer", Text),
    _required("asked_at", Time, default="now()"),
)
