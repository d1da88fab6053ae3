"""Keeping the stored DAGs in step with the files that define them."""

import hashlib
from collections.abc import Collection, Iterable

from backbeat.engine import assets
from backbeat.engine.engine import Engine
from backbeat.engine.transition import transition
from backbeat.rules.dag import ParsedDag, ParsedFile
from backbeat.rules.schedule import Custom
from backbeat.store import dags, locks, signals
from backbeat.store.database import Session, as_json, as_text


def store(engine: Engine, files: Iterable[ParsedFile]) -> None:
    """Save what the files define. A DAG that its file no longer gives goes stale, and keeps its history."""
    with engine.database.transaction() as tx:
        tx.send(locks.CATALOG)
        for file in files:
            _store_file(tx, file)
        tx.send(signals.NOTIFY, channel=signals.Channel.SCHEDULER, payload="")


def forget_files_except(engine: Engine, present: Collection[str]) -> None:
    with engine.database.session() as session:
        gone = set(session.all(dags.KNOWN_FILES)).difference(present)
    if gone:
        store(engine, map(ParsedFile, gone))


def set_paused(engine: Engine, dag_id: str, paused: bool) -> None:
    with transition(engine, dag_id) as step:
        step.tx.send(dags.SET_PAUSED, dag_id=dag_id, paused=paused)
        if not step.dag.is_paused:
            step.start_runs_in.add("")
            step.admit_in.add("")
            step.wake_schedulers()


def _store_file(tx: Session, file: ParsedFile) -> None:
    dag_ids = [dag.spec.dag_id for dag in file.dags]
    tx.send(dags.MARK_STALE_EXCEPT, filepath=file.filepath, dag_ids=dag_ids)
    if file.error is None:
        tx.send(dags.FORGET_IMPORT_ERROR, filepath=file.filepath)
    else:
        tx.send(dags.SAVE_IMPORT_ERROR, filepath=file.filepath, error=as_text(file.error))
    if file.dags:
        source_digest = _digest(file.source)
        tx.send(dags.SAVE_SOURCE, digest=source_digest, text=file.source)
        for dag in file.dags:
            _store_dag(tx, file.filepath, source_digest, dag)
    tx.flush()


def _store_dag(tx: Session, filepath: str, source_digest: str, dag: ParsedDag) -> None:
    spec, graph = dag.spec, as_json(dag.graph)
    version = {"dag_id": spec.dag_id, "digest": _digest(source_digest + graph)}
    tx.send(dags.SAVE_VERSION, **version, graph=graph, source_digest=source_digest)
    tx.send(
        dags.SAVE,
        **version,
        filepath=filepath,
        spec=as_json(spec),
        is_paused=spec.is_paused_upon_creation,
        max_active_runs=spec.max_active_runs,
        max_active_tasks=spec.max_active_tasks,
        asset_keys=sorted(assets.keys_of(spec.assets)),
        # A timetable of the user's may answer differently although nothing that we store has changed.
        replan=isinstance(spec.schedule, Custom),
    )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
