import json
from pathlib import Path

from backbeat.rules.states import TaskState
from backbeat.rules.trigger_rules import Verdict, evaluate

RECORDED = Path(__file__).parents[1] / "conformance" / "trigger_rules.jsonl"


def among(*names):
    return {TaskState.NONE if name == "running" else TaskState(name) for name in names}


def test_every_recorded_case_gets_airflows_verdict():
    cases = [json.loads(line) for line in RECORDED.read_text().splitlines()]
    assert len(cases) == 616
    assert [case for case in cases if evaluate(case["rule"], among(*case["parents"])) != case["result"]] == []


def test_a_teardown_runs_once_all_is_done_if_any_of_its_setups_succeeded():
    def teardown(parents, setups):
        return evaluate("all_done_setup_success", among(*parents, *setups), among(*setups))

    assert teardown(["running"], ["success"]) is Verdict.WAIT
    assert teardown(["failed"], ["success", "failed"]) is Verdict.RUN
    assert teardown(["skipped"], ["skipped"]) is Verdict.SKIP
    assert teardown(["upstream_failed"], ["failed", "skipped"]) is Verdict.UPSTREAM_FAILED


def test_a_lenient_rule_does_not_let_a_task_run_without_its_setup():
    assert evaluate("all_done", among("upstream_failed"), among("failed")) is Verdict.UPSTREAM_FAILED
    assert evaluate("one_success", among("success"), among("running")) is Verdict.WAIT
