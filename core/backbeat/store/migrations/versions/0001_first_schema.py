"""Create the first schema."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "account",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("username", sa.Text(collation="C"), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=False),
        sa.Column("first_name", sa.Text(), nullable=False),
        sa.Column("last_name", sa.Text(), nullable=False),
        sa.Column("email", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("account_pkey")),
        sa.UniqueConstraint("username", name=op.f("account_username_key")),
    )
    op.create_table(
        "asset_event",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("asset", postgresql.JSON(), nullable=False),
        sa.Column("aliases", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("keys", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("extra", postgresql.JSON(), nullable=False),
        sa.Column("timestamp", sa.DateTime(timezone=True), server_default=sa.text("clock_timestamp()"), nullable=False),
        sa.Column("source_dag_id", sa.Text(collation="C"), nullable=True),
        sa.Column("source_run_id", sa.Text(collation="C"), nullable=True),
        sa.Column("source_task_id", sa.Text(collation="C"), nullable=True),
        sa.Column("source_map_index", sa.Integer(), server_default=sa.text("-1"), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("asset_event_pkey")),
    )
    op.create_index("asset_event_by_key", "asset_event", ["keys"], unique=False, postgresql_using="gin")
    op.create_table(
        "audit",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("username", sa.Text(collation="C"), nullable=False),
        sa.Column("via", sa.Text(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("dag_id", sa.Text(collation="C"), nullable=True),
        sa.Column("run_id", sa.Text(collation="C"), nullable=True),
        sa.Column("details", postgresql.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("audit_pkey")),
    )
    op.create_index("audit_by_run", "audit", ["dag_id", "run_id"], unique=False)
    op.create_table(
        "connection",
        sa.Column("conn_id", sa.Text(collation="C"), nullable=False),
        sa.Column("encrypted", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("conn_id", name=op.f("connection_pkey")),
    )
    op.create_table(
        "errand",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("question", sa.Text(), nullable=True),
        sa.Column("answer", sa.Text(), nullable=True),
        sa.Column("asked_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("errand_pkey")),
    )
    op.create_table(
        "failed_login",
        sa.Column("username", sa.Text(collation="C"), nullable=False),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
    )
    op.create_index("failed_login_by_time", "failed_login", ["at"], unique=False)
    op.create_table(
        "import_error",
        sa.Column("filepath", sa.Text(collation="C"), nullable=False),
        sa.Column("error", sa.Text(), nullable=False),
        sa.Column("parsed_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("filepath", name=op.f("import_error_pkey")),
    )
    op.create_table(
        "installation",
        sa.Column("only_row", sa.Boolean(), server_default=sa.text("true"), nullable=False),
        sa.Column("key_check", sa.Text(), nullable=False),
        sa.CheckConstraint("only_row", name="installation_has_one_row"),
        sa.PrimaryKeyConstraint("only_row", name=op.f("installation_pkey")),
    )
    op.create_table(
        "pool",
        sa.Column("name", sa.Text(collation="C"), nullable=False),
        sa.Column("slots", sa.Integer(), nullable=False),
        sa.Column("description", sa.Text(), nullable=True),
        sa.Column("include_deferred", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.CheckConstraint("slots >= -1", name="pool_slots"),
        sa.PrimaryKeyConstraint("name", name=op.f("pool_pkey")),
    )
    op.create_table(
        "receipt",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("committed", sa.Boolean(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("receipt_pkey")),
    )
    op.create_index("receipt_by_time", "receipt", ["at"], unique=False)
    op.create_table(
        "service",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("hostname", sa.Text(), nullable=False),
        sa.Column("pid", sa.Integer(), nullable=False),
        sa.Column("scope", sa.Text(collation="C"), nullable=False),
        sa.Column("queues", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("slots", sa.Integer(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("heartbeat_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("alive_until", sa.DateTime(timezone=True), nullable=False),
        sa.Column("synced_at", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("service_pkey")),
    )
    op.create_table(
        "source",
        sa.Column("digest", sa.Text(collation="C"), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name=op.f("source_pkey")),
    )
    op.create_table(
        "variable",
        sa.Column("key", sa.Text(collation="C"), nullable=False),
        sa.Column("encrypted", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("key", name=op.f("variable_pkey")),
    )
    op.create_table(
        "dag_version",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("dag_id", sa.Text(collation="C"), nullable=False),
        sa.Column("digest", sa.Text(collation="C"), nullable=False),
        sa.Column("graph", postgresql.JSON(), nullable=False),
        sa.Column("source_digest", sa.Text(collation="C"), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(["source_digest"], ["source.digest"], name=op.f("dag_version_source_digest_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("dag_version_pkey")),
        sa.UniqueConstraint("dag_id", "digest", name=op.f("dag_version_dag_id_digest_key")),
    )
    op.create_index("dag_version_by_source", "dag_version", ["source_digest"], unique=False)
    op.create_table(
        "tally",
        sa.Column("metric", sa.Text(collation="C"), nullable=False),
        sa.Column("subject", sa.Text(collation="C"), nullable=False),
        sa.Column("part", sa.Text(collation="C"), nullable=False),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("metric", "subject", "part", name=op.f("tally_pkey")),
    )
    op.create_table(
        "token",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("digest", sa.Text(collation="C"), nullable=False),
        sa.Column("username", sa.Text(collation="C"), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["username"], ["account.username"], name=op.f("token_username_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("token_pkey")),
        sa.UniqueConstraint("digest", name=op.f("token_digest_key")),
    )
    op.create_index("token_by_expiry", "token", ["expires_at"], unique=False)
    op.create_index("token_by_user", "token", ["username"], unique=False)
    op.create_table(
        "dag",
        sa.Column("dag_id", sa.Text(collation="C"), nullable=False),
        sa.Column("filepath", sa.Text(collation="C"), nullable=False),
        sa.Column("spec", postgresql.JSON(), nullable=False),
        sa.Column("version_id", sa.BigInteger(), nullable=False),
        sa.Column("is_paused", sa.Boolean(), nullable=False),
        sa.Column("is_stale", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("parsed_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("max_active_runs", sa.Integer(), nullable=False),
        sa.Column("max_active_tasks", sa.Integer(), nullable=False),
        sa.Column("asset_keys", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("last_interval", postgresql.JSON(), nullable=True),
        sa.Column("next_run", postgresql.JSON(), nullable=True),
        sa.Column("next_run_after", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(["version_id"], ["dag_version.id"], name=op.f("dag_version_id_fkey")),
        sa.PrimaryKeyConstraint("dag_id", name=op.f("dag_pkey")),
    )
    op.create_index("dag_by_file", "dag", ["filepath"], unique=False)
    op.create_index(
        "dag_due", "dag", ["next_run_after"], unique=False, postgresql_where=sa.text("NOT is_paused AND NOT is_stale")
    )
    op.create_table(
        "backfill",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("dag_id", sa.Text(collation="C"), nullable=False),
        sa.Column("from_date", sa.DateTime(timezone=True), nullable=False),
        sa.Column("to_date", sa.DateTime(timezone=True), nullable=False),
        sa.Column("max_active_runs", sa.Integer(), nullable=False),
        sa.Column("run_backwards", sa.Boolean(), nullable=False),
        sa.Column("reprocess_behavior", sa.Text(), nullable=False),
        sa.Column("is_paused", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("is_cancelled", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("completed_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(["dag_id"], ["dag.dag_id"], name=op.f("backfill_dag_id_fkey"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("backfill_pkey")),
    )
    op.create_index(
        "backfill_open", "backfill", ["dag_id"], unique=False, postgresql_where=sa.text("completed_at IS NULL")
    )
    op.create_table(
        "run",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("dag_id", sa.Text(collation="C"), nullable=False),
        sa.Column("run_id", sa.Text(collation="C"), nullable=False),
        sa.Column("run_type", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), server_default=sa.text("'queued'"), nullable=False),
        sa.Column("run_after", sa.DateTime(timezone=True), nullable=False),
        sa.Column("logical_date", sa.DateTime(timezone=True), nullable=True),
        sa.Column("data_interval_start", sa.DateTime(timezone=True), nullable=True),
        sa.Column("data_interval_end", sa.DateTime(timezone=True), nullable=True),
        sa.Column(
            "dated",
            sa.DateTime(timezone=True),
            sa.Computed("coalesce(logical_date, run_after)", persisted=True),
            nullable=False,
        ),
        sa.Column("conf", postgresql.JSON(), server_default=sa.text("'{}'"), nullable=False),
        sa.Column("queued_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("start_date", sa.DateTime(timezone=True), nullable=True),
        sa.Column("end_date", sa.DateTime(timezone=True), nullable=True),
        sa.Column("deadline", sa.DateTime(timezone=True), nullable=True),
        sa.Column("version_id", sa.BigInteger(), nullable=True),
        sa.Column("backfill_id", sa.BigInteger(), nullable=True),
        sa.Column("clear_number", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("ignores_pause", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("stepped_back", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("is_owed", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("imported_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("scope", sa.Text(collation="C"), server_default=sa.text("''"), nullable=False),
        sa.CheckConstraint("state IN ('failed', 'queued', 'running', 'success')", name="run_state"),
        sa.ForeignKeyConstraint(
            ["backfill_id"], ["backfill.id"], name=op.f("run_backfill_id_fkey"), ondelete="SET NULL"
        ),
        sa.ForeignKeyConstraint(["dag_id"], ["dag.dag_id"], name=op.f("run_dag_id_fkey"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["version_id"], ["dag_version.id"], name=op.f("run_version_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("run_pkey")),
        sa.UniqueConstraint("dag_id", "logical_date", name=op.f("run_dag_id_logical_date_key")),
        sa.UniqueConstraint("dag_id", "run_id", name=op.f("run_dag_id_run_id_key")),
    )
    op.create_index(
        "run_active", "run", ["scope", "dag_id"], unique=False, postgresql_where=sa.text("state = 'running'")
    )
    op.create_index(
        "run_by_backfill",
        "run",
        ["backfill_id", "end_date"],
        unique=False,
        postgresql_where=sa.text("backfill_id IS NOT NULL"),
    )
    op.create_index("run_by_date", "run", ["dag_id", "dated", "id"], unique=False)
    op.create_index(
        "run_by_version", "run", ["version_id"], unique=False, postgresql_where=sa.text("version_id IS NOT NULL")
    )
    op.create_index("run_failed", "run", ["end_date"], unique=False, postgresql_where=sa.text("state = 'failed'"))
    op.create_index(
        "run_waiting",
        "run",
        ["scope", "dag_id", sa.literal_column("coalesce(backfill_id, 0)"), "run_after", "id"],
        unique=False,
        postgresql_where=sa.text("state = 'queued'"),
    )
    op.create_index(
        "run_waiting_by_date",
        "run",
        [
            "scope",
            "dag_id",
            sa.literal_column("coalesce(backfill_id, 0)"),
            sa.literal_column("coalesce(logical_date, run_after)"),
        ],
        unique=False,
        postgresql_where=sa.text("state = 'queued' AND coalesce(logical_date, run_after) IS NOT NULL"),
    )
    op.create_table(
        "asset_delivery",
        sa.Column("dag_id", sa.Text(collation="C"), nullable=False),
        sa.Column("event_id", sa.BigInteger(), nullable=False),
        sa.Column("run_pk", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(
            ["dag_id"], ["dag.dag_id"], name=op.f("asset_delivery_dag_id_fkey"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["event_id"], ["asset_event.id"], name=op.f("asset_delivery_event_id_fkey"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["run_pk"], ["run.id"], name=op.f("asset_delivery_run_pk_fkey"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("dag_id", "event_id", name=op.f("asset_delivery_pkey")),
    )
    op.create_index("asset_delivery_by_event", "asset_delivery", ["event_id"], unique=False)
    op.create_index("asset_delivery_by_run", "asset_delivery", ["run_pk"], unique=False)
    op.create_table(
        "callback",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("run_pk", sa.BigInteger(), nullable=False),
        sa.Column("job", postgresql.JSON(), nullable=False),
        sa.Column("queue", sa.Text(collation="C"), nullable=False),
        sa.Column("published_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(["run_pk"], ["run.id"], name=op.f("callback_run_pk_fkey"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("callback_pkey")),
    )
    op.create_index("callback_by_run", "callback", ["run_pk"], unique=False)
    op.create_table(
        "note",
        sa.Column("run_pk", sa.BigInteger(), nullable=False),
        sa.Column("task_id", sa.Text(collation="C"), nullable=False),
        sa.Column("map_index", sa.Integer(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["run_pk"], ["run.id"], name=op.f("note_run_pk_fkey"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("run_pk", "task_id", "map_index", name=op.f("note_pkey")),
    )
    op.create_table(
        "task_instance",
        sa.Column("run_pk", sa.BigInteger(), nullable=False),
        sa.Column("task_id", sa.Text(collation="C"), nullable=False),
        sa.Column("map_index", sa.Integer(), nullable=False),
        sa.Column("state", sa.Text(), server_default=sa.text("'none'"), nullable=False),
        sa.Column("try_number", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("max_tries", sa.Integer(), nullable=False),
        sa.Column("dag_id", sa.Text(collation="C"), nullable=False),
        sa.Column("scope", sa.Text(collation="C"), nullable=False),
        sa.Column("version_id", sa.BigInteger(), nullable=False),
        sa.Column("ignores_pause", sa.Boolean(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("queue", sa.Text(collation="C"), nullable=False),
        sa.Column("pool", sa.Text(collation="C"), nullable=False),
        sa.Column("pool_slots", sa.Integer(), nullable=False),
        sa.Column("lane", sa.Text(collation="C"), nullable=False),
        sa.Column("task_limit", sa.Integer(), nullable=True),
        sa.Column("run_limit", sa.Integer(), nullable=True),
        sa.Column("inputs", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("parked_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("token", sa.Text(collation="C"), nullable=True),
        sa.Column("lease_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("hostname", sa.Text(), nullable=True),
        sa.Column("queued_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("published_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("first_start_date", sa.DateTime(timezone=True), nullable=True),
        sa.Column("start_date", sa.DateTime(timezone=True), nullable=True),
        sa.Column("end_date", sa.DateTime(timezone=True), nullable=True),
        sa.Column("wake_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("sla_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("continues", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("reschedules", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("deferral", sa.Text(), nullable=True),
        sa.Column("resumption", sa.Text(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("skips", postgresql.ARRAY(sa.Text()), nullable=True),
        sa.Column("rendered_map_index", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["run_pk"], ["run.id"], name=op.f("task_instance_run_pk_fkey"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("run_pk", "task_id", "map_index", name=op.f("task_instance_pkey")),
    )
    op.create_index(
        "task_active",
        "task_instance",
        ["scope", "dag_id"],
        unique=False,
        postgresql_where=sa.text("state IN ('queued', 'running', 'restarting')"),
    )
    op.create_index(
        "task_asleep",
        "task_instance",
        ["scope", "wake_at"],
        unique=False,
        postgresql_where=sa.text("wake_at IS NOT NULL"),
    )
    op.create_index(
        "task_deferred",
        "task_instance",
        ["scope", "queue"],
        unique=False,
        postgresql_where=sa.text("state = 'deferred'"),
    )
    op.create_index(
        "task_parked",
        "task_instance",
        ["scope", "dag_id", "lane", sa.literal_column("priority DESC"), "parked_at", "run_pk", "position", "map_index"],
        unique=False,
        postgresql_where=sa.text("state = 'scheduled'"),
    )
    op.create_index(
        "task_progress",
        "task_instance",
        [
            "run_pk",
            sa.literal_column(
                "(CASE WHEN state IN ('failed', 'skipped', 'success', 'upstream_failed') THEN state ELSE 'none' END)"
            ),
            "position",
            "map_index",
        ],
        unique=False,
        postgresql_where=sa.text("position >= 0"),
    )
    op.create_index(
        "task_with_sla",
        "task_instance",
        ["scope", "sla_at"],
        unique=False,
        postgresql_where=sa.text("sla_at IS NOT NULL"),
    )
    op.create_table(
        "task_log",
        sa.Column("run_pk", sa.BigInteger(), nullable=False),
        sa.Column("task_id", sa.Text(collation="C"), nullable=False),
        sa.Column("map_index", sa.Integer(), nullable=False),
        sa.Column("try_number", sa.Integer(), nullable=False),
        sa.Column("start", sa.BigInteger(), nullable=False),
        sa.Column("chunk", postgresql.BYTEA(), nullable=False),
        sa.ForeignKeyConstraint(["run_pk"], ["run.id"], name=op.f("task_log_run_pk_fkey"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("run_pk", "task_id", "map_index", "try_number", "start", name=op.f("task_log_pkey")),
    )
    op.create_table(
        "task_try",
        sa.Column("run_pk", sa.BigInteger(), nullable=False),
        sa.Column("task_id", sa.Text(collation="C"), nullable=False),
        sa.Column("map_index", sa.Integer(), nullable=False),
        sa.Column("try_number", sa.Integer(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("hostname", sa.Text(), nullable=True),
        sa.Column("queued_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("start_date", sa.DateTime(timezone=True), nullable=True),
        sa.Column("end_date", sa.DateTime(timezone=True), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("rendered", postgresql.JSON(), nullable=True),
        sa.ForeignKeyConstraint(["run_pk"], ["run.id"], name=op.f("task_try_run_pk_fkey"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("run_pk", "task_id", "map_index", "try_number", name=op.f("task_try_pkey")),
    )
    op.create_table(
        "xcom",
        sa.Column("run_pk", sa.BigInteger(), nullable=False),
        sa.Column("task_id", sa.Text(collation="C"), nullable=False),
        sa.Column("map_index", sa.Integer(), nullable=False),
        sa.Column("key", sa.Text(collation="C"), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.Column("length", sa.Integer(), nullable=True),
        sa.Column("timestamp", sa.DateTime(timezone=True), server_default=sa.text("clock_timestamp()"), nullable=False),
        sa.CheckConstraint("octet_length(value) <= 49152", name="xcom_fits"),
        sa.ForeignKeyConstraint(["run_pk"], ["run.id"], name=op.f("xcom_run_pk_fkey"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("run_pk", "task_id", "map_index", "key", name=op.f("xcom_pkey")),
    )
    op.execute("INSERT INTO pool (name, slots, description) VALUES ('default_pool', -1, 'Default pool')")
