"""A method that overrides nothing is silently never called, so an upgrade that renames one must fail here."""

import inspect
import subprocess
import sys
import textwrap

import pytest

from backbeat.engine import celery_app
from backbeat_workers import consumer

OVERRIDES = {
    celery_app.ChordCounter: "add_pending_result remove_pending_result on_task_call chord_error_from_stack",
    celery_app.Transport.Channel: "conn_or_acquire maybe_refresh_binding_expiry _brpop_read",
    celery_app._App: "on_init producer_or_acquire close send_task",
    consumer.SlotPool: "on_start on_stop on_apply register_with_event_loop",
    consumer._Consumer: "call_soon_ack on_send_event_buffered register_with_event_loop ensure_connected shutdown "
    "on_connection_error_after_connected",
    consumer._Dispatcher: "send",
    consumer._CeleryWorker: "install_platform_tweaks",
}


@pytest.mark.parametrize("ours", OVERRIDES, ids=lambda ours: ours.__name__)
def test_what_we_override_in_celery_and_kombu_is_still_there(ours):
    [theirs] = ours.__bases__
    for name in OVERRIDES[ours].split():
        assert name in vars(ours) and callable(inspect.getattr_static(theirs, name))


def test_the_event_loop_can_go_through_the_requests_while_slots_finish_them():
    program = """
        from celery.worker import state
        from backbeat_workers.consumer import SlotPool

        class Request:
            def __init__(self, id):
                self.id = self.name = id

        SlotPool(limit=1).start()
        for requests in (state.active_requests, state.reserved_requests):
            running = [Request("a"), Request("b")]
            for request in running:
                state.task_reserved(request)
                state.task_accepted(request)
            for request in requests:
                state.task_ready(request)
            print(len(requests))
    """
    result = subprocess.run([sys.executable, "-c", textwrap.dedent(program)], capture_output=True, text=True)
    assert result.stdout.split() == ["0", "0"], result.stderr
