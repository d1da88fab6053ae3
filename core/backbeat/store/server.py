"""What the Postgres server says of itself."""

from msgspec import Struct

from backbeat.store.database import Statement


class ServerFacts(Struct, frozen=True):
    major: int
    is_read_only: bool
    syncs: bool
    """Whether a commit has reached the disk when it returns."""
    encoding: str
    free_connections: int
    """How many more this role may open, by the tightest of the server's, the database's and the role's limit."""


FACTS = Statement(
    """
    SELECT current_setting('server_version_num')::int / 10000 AS major,
           current_setting('transaction_read_only') = 'on' AS is_read_only,
           current_setting('fsync') = 'on' AND current_setting('synchronous_commit') <> 'off' AS syncs,
           current_setting('server_encoding') AS encoding,
           least(
               current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
                   - used.by_all,
               nullif(datconnlimit, -1) - used.in_database,
               nullif(rolconnlimit, -1) - used.by_role
           ) AS free_connections
    FROM pg_database, pg_roles, (
        SELECT count(*) AS by_all,
               count(*) FILTER (WHERE datname = current_database()) AS in_database,
               count(*) FILTER (WHERE usename = session_user) AS by_role
        FROM pg_stat_activity WHERE datname IS NOT NULL AND usename IS NOT NULL
    ) used
    WHERE datname = current_database() AND rolname = session_user
    """,
    ServerFacts,
)
