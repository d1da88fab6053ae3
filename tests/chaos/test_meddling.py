"""Random DAGs under whatever people do to them: no run ends too soon, and none is left that a clear cannot mend."""

import contextlib
import os
import shutil
from pathlib import Path
from random import Random

import pytest

from backbeat.errors import ConflictError, NotFoundError
from tests.chaos.stage import Stage
from tests.support.wait import PATIENCE, until

DAG_IDS = [f"moody_{number}" for number in range(8)]

_UNFINISHED = "task.state NOT IN ('success', 'failed', 'skipped', 'upstream_failed')"
_TASKS = "SELECT run.dag_id, run_id, task_id, task.state FROM run JOIN task_instance AS task ON run_pk = run.id"
_OPEN_RUNS = "SELECT id FROM run WHERE end_date IS NULL"
_OUTDATED_RUNS = """
    SELECT dag_id, run_id FROM run JOIN dag USING (dag_id)
    WHERE (state = 'running' OR state = 'queued' AND stepped_back) AND run.version_id <> dag.version_id
"""

NEVER = {
    # Cancelling ends the runs that had been cleared for the backfill, and leaves their tasks so.
    "an unfinished task in a run that has ended": f"""
        {_TASKS} WHERE run.end_date IS NOT NULL AND {_UNFINISHED} AND coalesce(run.error, '') !~ 'cancelled'
    """,
    "a task under way in a queued run": f"""
        {_TASKS} WHERE run.state = 'queued' AND {_UNFINISHED} AND task.state <> 'none'
    """,
    "a running run with nothing to do": f"""
        SELECT dag_id, run_id FROM run WHERE state = 'running'
        AND NOT EXISTS (SELECT FROM task_instance AS task WHERE run_pk = run.id AND {_UNFINISHED})
    """,
    "more runs than any limit allows": "SELECT dag_id FROM run WHERE state = 'running' GROUP BY 1 HAVING count(*) > 3",
    "a backfill that is at odds with its runs": """
        SELECT id FROM backfill
        WHERE (completed_at IS NULL) <> EXISTS (SELECT FROM run WHERE backfill_id = backfill.id AND end_date IS NULL)
    """,
}


def intervene(stage, draw):
    client, dag_id, day = stage.client, draw.choice(DAG_IDS), f"2024-01-0{draw.randint(1, 4)}"
    if not (runs := client.runs(dag_id)):
        return
    run = draw.choice(runs)
    which = {"run_id": draw.choice([*[run.run_id] * 5, None])}
    if instance := draw.choice([*run.tasks(), None]):
        which |= {"task_ids": [instance.task_id], "downstream": draw.random() < 0.5}
        which |= {"map_indexes": draw.choice([None, [instance.map_index]])}
    again = {"reprocess_behavior": draw.choice(["none", "failed", "completed"]), "max_active_runs": draw.randint(1, 3)}
    backfill = draw.choice(client.backfills(dag_id) or [None])
    actions = [
        *[lambda: client.clear(dag_id, **which, only_failed=draw.random() < 0.25)] * 4,
        *[lambda: client.mark(dag_id, draw.choice(["success", "failed", "skipped"]), **which)] * 2,
        *[lambda: client.unpause(dag_id)] * 2,
        lambda: client.pause(dag_id),
        lambda: client.mark_run(dag_id, run.run_id, draw.choice(["success", "failed"])),
        lambda: client.reopen_run(dag_id, run.run_id),
        lambda: client.delete_run(dag_id, run.run_id),
        lambda: client.trigger(dag_id, logical_date=f"{day}T12:00"),
        lambda: client.test(dag_id, day),
        lambda: client.start_backfill(dag_id, day, "2024-01-04", **again),
        lambda: backfill and draw.choice([client.pause_backfill, client.cancel_backfill])(backfill.id),
        lambda: client.set_pool("elastic", draw.randint(0, 3)),
        lambda: write_dag(stage, dag_id, draw),
    ]
    # Such as deleting a run that is going, or naming a task that an edit has just removed.
    with contextlib.suppress(ConflictError, NotFoundError):
        draw.choice(actions)()


def write_dag(stage, dag_id, draw):
    stage.write(f"import backbeat, moody\ndag = moody.build({dag_id!r}, {draw.getrandbits(32)})", dag_id)


def assert_sound(stage):
    assert not {what: rows for what, query in NEVER.items() if (rows := stage.query(query))}


def let_go(client):
    client.sync()
    client.set_pool("single", 1)
    client.set_pool("elastic", 2)
    for dag_id in DAG_IDS:
        client.unpause(dag_id)
        for backfill in client.backfills(dag_id):
            if not backfill.completed_at:
                client.pause_backfill(backfill.id, paused=False)


@pytest.mark.full
@pytest.mark.timeout(0)
def test_runs_survive_what_people_do_to_them(tmp_path, report):
    """`make chaos` sets the seed, and has one intervention for every five of its runs."""
    seed, count = int(os.environ.get("CHAOS_SEED", 1)), int(os.environ.get("CHAOS_RUNS", 1500)) // 5
    draw, mood = Random(seed), tmp_path / "mood"
    mood.touch()
    with Stage(tmp_path / "home", workers=2, env={"CHAOS_MOOD": mood}) as stage:
        client = stage.client
        shutil.copy(Path(__file__).with_name("moody.py"), stage.dags_folder)
        for dag_id in DAG_IDS:
            write_dag(stage, dag_id, draw)
        stage.wait_until_up()
        let_go(client)
        for _ in range(count):
            intervene(stage, draw)
            assert_sound(stage)

        mood.unlink()
        let_go(client)
        # A run that is going keeps its old graph, also one that has made way for another and resumes before its clear.
        for dag_id, run_id in stage.query(_OUTDATED_RUNS):
            client.mark_run(dag_id, run_id, "failed")
        for dag_id in DAG_IDS:
            client.clear(dag_id)
        until(lambda: assert_sound(stage) or not stage.query(_OPEN_RUNS), 3 * PATIENCE, 0.2)

        assert stage.query(f"{_TASKS} WHERE run.end_date IS NOT NULL AND task.state <> 'success'") == []
        assert not [program.log_file for program in stage.programs if "Traceback" in program.log]
    report(f"Seed {seed}: {count:,} interventions in {len(DAG_IDS)} DAGs left no run stuck.")
