"""Further databases on a cluster's Postgres, which stand in for a server that somebody else runs."""

import contextlib
import uuid

import psycopg2


def query(url, sql):
    """The rows of one statement, if it has any."""
    with contextlib.closing(psycopg2.connect(url)) as connection:
        connection.autocommit = True
        cursor = connection.cursor()
        cursor.execute(sql)
        return cursor.fetchall() if cursor.description else None


def new_database(server_url, options=""):
    """The URL of an empty one. It lasts as long as the server's data."""
    name = f"scratch_{uuid.uuid4().hex}"
    query(server_url, f"CREATE DATABASE {name} {options}")
    return f"{server_url.rpartition('/')[0]}/{name}"


def schema_of(url):
    """Every column, index and constraint, as Postgres itself spells them."""
    return set(query(url, _SCHEMA))


def rows_of(url):
    """Every row of every table, as text."""
    tables = query(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    return {table: sorted(query(url, f'SELECT whole::text FROM "{table}" whole')) for (table,) in tables}


_SCHEMA = """
    SELECT table_name::text, concat_ws(
        ' ', column_name, udt_name, collation_name, is_nullable, column_default, is_identity, generation_expression
    ) FROM information_schema.columns WHERE table_schema = 'public'
    UNION ALL SELECT tablename, indexdef FROM pg_indexes WHERE schemaname = 'public'
    UNION ALL SELECT conrelid::regclass::text, conname || ' ' || pg_get_constraintdef(oid)
    FROM pg_constraint WHERE connamespace = 'public'::regnamespace
"""
