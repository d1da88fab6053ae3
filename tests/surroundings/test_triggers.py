import asyncio
from datetime import UTC, datetime

import pytest

from backbeat.authoring.trigger import BaseTrigger, TriggerEvent
from backbeat.operators.triggers import DateTimeTrigger
from backbeat.rules import xcom
from backbeat.rules.work import Deferral
from backbeat.runner.triggers import await_trigger

cleaned_up = []


class Scripted(BaseTrigger):
    def __init__(self, script):
        self.script = script

    async def run(self):
        match self.script:
            case "raise":
                raise OSError("no route")
            case "exit":
                raise SystemExit(3)
            case "cancel":
                raise asyncio.CancelledError
            case "hang":
                cleaned_up.append("started")
                await asyncio.Event().wait()
            case "object":
                yield TriggerEvent(object())
            case "huge":
                yield TriggerEvent("x" * 50_000)

    async def cleanup(self):
        cleaned_up.append(self.script)


def deferral(classpath, kwargs):
    return Deferral(classpath, xcom.encode(kwargs), "resume", "{}")


def test_a_time_trigger_fires_with_its_moment():
    moment = datetime(2024, 1, 1, tzinfo=UTC)
    resumption = asyncio.run(await_trigger(deferral(*DateTimeTrigger(moment).serialize())))
    assert (resumption.method_name, xcom.decode(resumption.event)) == ("resume", moment)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("raise", "OSError: no route"),
        ("exit", "SystemExit: 3"),
        ("cancel", "CancelledError"),
        ("nothing", "must yield a TriggerEvent"),
        ("object", "has no JSON form"),
        ("huge", "over the limit"),
    ],
)
def test_a_trigger_that_goes_wrong_fails_only_its_own_task(script, cause):
    resumption = asyncio.run(await_trigger(deferral(f"{__name__}.Scripted", {"script": script})))

    assert cause in resumption.error.splitlines()[0]
    assert script in cleaned_up


def test_a_trigger_class_that_does_not_import_is_named():
    assert "nowhere" in asyncio.run(await_trigger(deferral("nowhere.Trigger", {}))).error


def test_a_cancelled_wait_cleans_up():
    async def cancel():
        wait = asyncio.create_task(await_trigger(deferral(f"{__name__}.Scripted", {"script": "hang"})))
        while "started" not in cleaned_up:
            await asyncio.sleep(0)
        wait.cancel()
        await wait

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel())
    assert "hang" in cleaned_up
