import importlib
import pkgutil

import psycopg2
import pytest
import sqlalchemy as sa

import backbeat.store
from backbeat.errors import SchemaError, UnavailableError
from backbeat.store import migrate
from backbeat.store.database import Database, Statement
from backbeat.store.tables import metadata
from tests.support.databases import new_database, schema_of
from tests.support.network import free_port


@pytest.fixture
def empty_url(cluster):
    return new_database(cluster.servers.database_url)


def test_the_migrations_add_up_to_the_tables(cluster, empty_url):
    metadata.create_all(sa.create_engine(Database(empty_url).url, poolclass=sa.NullPool))
    migrate.migrate(migrated_url := new_database(cluster.servers.database_url))
    migrated = {part for part in schema_of(migrated_url) if part[0] != migrate.VERSION_TABLE}
    assert migrated == schema_of(empty_url)


def test_every_statement_fits_the_schema(cluster):
    modules = (f"backbeat.store.{found.name}" for found in pkgutil.iter_modules(backbeat.store.__path__))
    statements = {
        v for name in modules for v in vars(importlib.import_module(name)).values() if isinstance(v, Statement)
    }
    assert len(statements) > 50
    connection = psycopg2.connect(cluster.servers.database_url)
    for statement in statements:
        connection.cursor().execute(f"{statement.prepare}; DEALLOCATE ALL")
    connection.close()


def test_an_empty_or_a_newer_database_is_refused_with_the_remedy(empty_url):
    database = Database(empty_url)
    with pytest.raises(SchemaError, match="Run `backbeat db migrate`"):
        migrate.require_current(database)

    migrate.migrate(empty_url)
    migrate.migrate(empty_url)
    migrate.require_current(database)

    with database.engine.connect() as connection:
        connection.execute(sa.text(f"UPDATE {migrate.VERSION_TABLE} SET version_num = '9999'"))
    for operation in (lambda: migrate.require_current(database), lambda: migrate.migrate(empty_url)):
        with pytest.raises(SchemaError, match="newer than this release"):
            operation()
    database.close()


def test_a_database_that_does_not_answer_is_named_without_its_password():
    port = free_port()
    with pytest.raises(UnavailableError, match=f"127.0.0.1:{port}/work does not answer") as caught:
        migrate.migrate(f"postgresql://me:hunter2@127.0.0.1:{port}/work")
    assert "hunter2" not in str(caught.value)
