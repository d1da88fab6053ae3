"""What is wrong with an installation, and the remedy for each finding."""

import os
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

import redis
from msgspec import Struct

from backbeat.client.client import Client
from backbeat.client.overview import Health
from backbeat.embedded.postgres import OLDEST_MAJOR
from backbeat.engine.engine import Engine
from backbeat.errors import BackbeatError, InvalidInputError, UnavailableError
from backbeat.installation import open_installation
from backbeat.rules.graph import DEFAULT_QUEUE
from backbeat.settings import Settings
from backbeat.store import migrate, server
from backbeat.store.database import Database
from backbeat.store.services import ServiceRecord

ROOM_FOR_CONNECTIONS = 20
"""Enough for a further worker and a further scheduler, as a rolling restart takes."""

Status = Literal["ok", "warning", "problem"]


class Finding(Struct, frozen=True):
    check: str
    status: Status
    """A problem stops work. A warning does not, or not yet."""
    detail: str
    remedy: str | None = None


def examine(settings: Settings) -> Iterator[Finding]:
    """What cannot be checked until an earlier problem is mended is left out."""
    try:
        with open_installation(settings) as installation:
            stored = list(_database(installation.engine))
            yield from stored
            yield _broker(installation.engine)
            yield _dag_folder(settings.dags_folder)
            if all(each.status != "problem" for each in stored):
                with Client(settings=settings) as client:
                    yield from _work(client)
    except BackbeatError as error:
        yield Finding("installation", "problem", str(error), "Mend that, and run `backbeat doctor` again.")


def _database(engine: Engine) -> Iterator[Finding]:
    try:
        with engine.database.session() as session:
            facts = session.one(server.FACTS)
    except UnavailableError as error:
        yield Finding("database", "problem", str(error), "Start Postgres, or correct BACKBEAT_DATABASE_URL.")
        return
    yield (verdict := _server(facts, f"Postgres {facts.major} at {engine.database.address}"))
    yield _connections(facts.free_connections)
    if engine.database.is_pooled:
        yield _pooler(engine.database)
    yield (schema := _schema(migrate.stored_revision(engine.database)))
    if verdict.status != "problem" and schema.status == "ok":
        yield _secret_key(engine)


def _server(facts: server.ServerFacts, name: str) -> Finding:
    if facts.major < OLDEST_MAJOR:
        return Finding("database", "problem", f"{name} is too old.", f"Use Postgres {OLDEST_MAJOR} or later.")
    if facts.is_read_only:
        return Finding("database", "problem", f"{name} is read-only.", "Point BACKBEAT_DATABASE_URL at the primary.")
    if facts.encoding != "UTF8":
        remedy = "Create a database with ENCODING 'UTF8', and move to it with `backbeat db backup` and `db restore`."
        return Finding("database", "warning", f"{name} stores text as {facts.encoding}.", remedy)
    if not facts.syncs:
        detail = f"{name} may forget commits in a crash, and then run finished tasks again."
        return Finding("database", "warning", detail, "Turn fsync and synchronous_commit on.")
    return Finding("database", "ok", f"{name} answers.")


def _connections(free: int) -> Finding:
    detail = f"Postgres allows {max(free, 0):,} more."
    if free >= ROOM_FOR_CONNECTIONS:
        return Finding("connections", "ok", detail)
    remedy = "Raise max_connections, or the role's or database's CONNECTION LIMIT; or run fewer, larger workers."
    return Finding("connections", "warning", f"{detail} A further worker and scheduler may not fit.", remedy)


def _pooler(database: Database) -> Finding:
    try:
        return Finding("pooler", "ok", f"Sessions go past it, to {database.direct.address}.")
    except BackbeatError as error:
        return Finding("pooler", "warning", str(error), "Schedulers and backups need BACKBEAT_DIRECT_DATABASE_URL.")


def _schema(revision: str | None) -> Finding:
    if revision == migrate.REVISIONS[-1]:
        return Finding("schema", "ok", f"Revision {revision} is this release's.")
    if revision is None:
        return Finding("schema", "problem", "There are no Backbeat tables.", "Run `backbeat db migrate`.")
    if revision in migrate.REVISIONS:
        return Finding("schema", "problem", f"Revision {revision} is an older release's.", "Run `backbeat db migrate`.")
    return Finding("schema", "problem", f"Revision {revision} is a newer release's.", "Upgrade Backbeat on this host.")


def _secret_key(engine: Engine) -> Finding:
    try:
        engine.check_key()
    except InvalidInputError:
        remedy = "Set BACKBEAT_SECRET_KEY to that of the other hosts, or to the text of the first host's secret.key."
        return Finding("secret key", "problem", "It is not the one that the database was set up with.", remedy)
    return Finding("secret key", "ok", "It is the database's.")


def _broker(engine: Engine) -> Finding:
    try:
        engine.broker.ping()
    except UnavailableError as error:
        return Finding("broker", "problem", str(error), "Start Redis, or correct BACKBEAT_BROKER_URL.")
    try:
        # Unlike CONFIG, hosted servers allow INFO.
        facts = engine.broker.redis.info()
    except redis.RedisError as error:
        remedy = "See for yourself that its maxmemory-policy is noeviction."
        return Finding("broker", "warning", f"Redis answers, but does not show its settings: {error}", remedy)
    if facts.get("cluster_enabled") or facts["role"] != "master":
        remedy = "Point BACKBEAT_BROKER_URL at a single primary."
        return Finding("broker", "problem", "Redis is a replica, or part of a cluster.", remedy)
    if (policy := facts["maxmemory_policy"]) != "noeviction":
        detail = f"When Redis is full, its policy {policy} drops keys, and work stalls until it is repaired."
        return Finding("broker", "warning", detail, "Set maxmemory-policy to noeviction.")
    return Finding("broker", "ok", "Redis answers, and evicts nothing.")


def _dag_folder(folder: Path) -> Finding:
    if not os.path.isdir(folder):  # noqa: PTH112 (pathlib raises where a folder above it is closed)
        remedy = "Set BACKBEAT_DAGS_FOLDER. Every scheduler and worker needs the folder; `backbeat init` makes one."
        return Finding("DAG folder", "warning", f"{folder} is not a folder.", remedy)
    if not os.access(folder, os.R_OK | os.X_OK):
        return Finding("DAG folder", "problem", f"{folder} cannot be read.", "Let the user who runs Backbeat read it.")
    return Finding("DAG folder", "ok", f"{folder} can be read.")


def _work(client: Client) -> Iterator[Finding]:
    health = client.overview.health()
    # With embedded servers, a command that waits for runs brings its own services.
    missing: Status = "warning" if client.installation.servers.embedded else "problem"
    yield _dag_files(client)
    if health.schedulers:
        yield Finding("schedulers", "ok", f"Running on {_hosts(health.schedulers)}.")
    else:
        remedy = "Start `backbeat scheduler`, or `backbeat standalone` for everything."
        yield Finding("schedulers", missing, "None is running, so no scheduled run starts.", remedy)
    yield from _queues(client, health, missing)


def _dag_files(client: Client) -> Finding:
    if broken := client.import_errors():
        detail = f"Files that do not load: {len(broken):,}, such as {broken[0].filepath}."
        return Finding("DAG files", "problem", detail, "`backbeat dags list-import-errors` gives the causes.")
    if not (dags := client.dags()):
        return Finding("DAG files", "warning", "There are no DAGs.", "Put a DAG file in the DAG folder.")
    return Finding("DAG files", "ok", f"All load. DAGs: {len(dags):,}, paused: {sum(dag.is_paused for dag in dags):,}.")


def _queues(client: Client, health: Health, missing: Status) -> Iterator[Finding]:
    """Each queue that has workers or work, or that a task of an unpaused DAG names."""
    topology = client.installation.engine.cached_topology
    graphs = (topology(dag.version_id).graph for dag in client.dags() if not dag.is_paused)
    named = {task.queue for graph in graphs for task in graph.tasks}
    waiting = {queue.name: queue.queued for queue in health.queues}
    for name in sorted(named.union(waiting) or {DEFAULT_QUEUE}):
        if workers := [worker for worker in health.workers if name in worker.queues]:
            slots = sum(worker.slots for worker in workers)
            yield Finding(f"queue {name}", "ok", f"Served on {_hosts(workers)}. Slots: {slots:,}.")
        else:
            detail = f"No worker serves it. Tasks waiting: {waiting.get(name, 0):,}."
            status = "problem" if waiting.get(name) else missing
            yield Finding(f"queue {name}", status, detail, f"Start `backbeat worker --queues {shlex.quote(name)}`.")


def _hosts(services: Iterable[ServiceRecord]) -> str:
    counts = Counter(service.hostname for service in services)
    return ", ".join(name if count == 1 else f"{name} ({count})" for name, count in sorted(counts.items()))
