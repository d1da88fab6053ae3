"""A method that overrides nothing is silently never called, so an upgrade that renames one must fail here."""

import inspect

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
