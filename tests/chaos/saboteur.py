"""Runs a service with its functions wrapped, so that the product needs no hooks: `saboteur.py MODULE ARGUMENTS`.

A point is armed by a file of its name in the folder CHAOS_ARMED, and goes off in the first process that reaches it.
CHAOS_BUG names a protocol bug to put in.
"""

import functools
import os
import runpy
import signal
import sys
from pathlib import Path

import psycopg2

from backbeat.engine import admission, broker, celery_app, transition, tries
from backbeat.rules import limits, trigger_rules
from backbeat.store import claims
from backbeat.store.database import Session, Statement

CRASHES = {
    "before a commit": (transition, "_conclude", lambda _step: True),
    "after a claim": (tries, "assignment", lambda *_: True),
    "before admission to a pool": (admission, "admit_to_pools", lambda *_: True),
    "before a publish": (broker.Broker, "publish", lambda *_: True),
    "before a chain's next step": (celery_app._App, "send_task", lambda *_, **options: options.get("parent_id")),
    "amid a chord's header": (celery_app._App, "send_task", lambda *_, **options: options.get("group_index")),
    "before a chord is counted": (celery_app.ChordCounter, "on_chord_part_return", lambda *_, **__: True),
    "before a callback is sent": (broker.Broker, "publish_callback", lambda *_: True),
}
"""Where the process is killed: on entering a function, if its arguments pass a test."""

LOST_ANSWERS = ("the answer to a claim is lost", "the answer to a commit is lost", "the answer to an outcome is lost")


def goes_off(point):
    try:
        Path(os.environ["CHAOS_ARMED"], point).unlink()
    except FileNotFoundError:
        return False
    print(f"Saboteur: {point}.", flush=True)
    return True


def wrap(owner, name, wrapper):
    original = getattr(owner, name)
    setattr(owner, name, lambda *arguments, **options: wrapper(original, *arguments, **options))


def crash(point, applies, original, *arguments, **options):
    if applies(*arguments, **options) and goes_off(point):
        os.kill(os.getpid(), signal.SIGKILL)
    return original(*arguments, **options)


def lose_answer(flush, session, *, commit=False):
    """The statements take effect, but the connection breaks before their sender learns that."""
    sent = b";".join(session._held_back)
    flush(session, commit=commit)
    session.has_outcome = getattr(session, "has_outcome", False) or claims.RECORD_OR_ABORT.name.encode() in sent
    reached = (claims.CLAIM_IF_QUEUED.name.encode() in sent, commit, commit and session.has_outcome)
    if any(here and goes_off(point) for here, point in zip(reached, LOST_ANSWERS, strict=True)):
        session._cursor.connection.close()
        raise psycopg2.OperationalError("server closed the connection unexpectedly")


def claim_running_tasks():
    sql = claims.CLAIM_IF_QUEUED.sql.replace("state || '' = 'queued'", "state IN ('queued', 'running')")
    claims.CLAIM_IF_QUEUED = Statement(sql, claims.Claimed)


def ignore_pools():
    wrap(limits.Room, "refusal", lambda refusal, *given: None if (limit := refusal(*given)) == "pool" else limit)


def join_on_the_first_parent():
    wrap(trigger_rules, "evaluate", lambda evaluate, rule, parents, *_: evaluate(rule, parents - {"none"} or parents))


BUGS = {bug.__name__: bug for bug in (claim_running_tasks, ignore_pools, join_on_the_first_parent)}

if __name__ == "__main__":
    for point, (owner, name, applies) in CRASHES.items():
        wrap(owner, name, functools.partial(crash, point, applies))
    wrap(Session, "flush", lose_answer)
    for bug in os.environ.get("CHAOS_BUG", "").split():
        BUGS[bug]()
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
