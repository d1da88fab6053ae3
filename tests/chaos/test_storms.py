"""Random DAGs under random faults."""

import os

import pytest

from tests.chaos.scripts import Part, Script
from tests.chaos.storm import Storm

SIZES = {"SEED": 2, "RUNS": 300, "FAULTS": 24}


def test_a_short_storm_breaks_no_promise(tmp_path):
    faults = ["messages are repeated", "before a publish", "Redis is wiped", "the answer to a commit is lost"]
    storm = Storm(tmp_path, seed=1, runs=40, faults=[*faults, "messages are dropped"])
    assert storm.blow() == []
    assert storm.injected["messages are repeated"]


@pytest.mark.full
@pytest.mark.timeout(0)
def test_a_long_storm_breaks_no_promise(tmp_path, report):
    """`make chaos` sets the sizes."""
    seed, runs, faults = (int(os.environ.get(f"CHAOS_{name}", default)) for name, default in SIZES.items())
    storm = Storm(tmp_path, seed=seed, runs=runs, faults=faults)
    violations = storm.blow()
    report(storm.summary)
    assert not violations, "\n".join(violations[:40])


@pytest.mark.full
@pytest.mark.parametrize(
    ("bug", "complaint"),
    [
        ("claim_running_tasks", "used a try without a failure"),
        ("ignore_pools", "pool narrow is exceeded"),
        ("join_on_the_first_parent", "started before its rule"),
    ],
)
def test_a_protocol_bug_that_is_put_in_on_purpose_is_caught(tmp_path, bug, complaint):
    # Random tasks are so short that a bug shows only if they happen to overlap. These always do.
    sides = [Part(f"side_{n}", "succeed", [], seconds=0.4 * n, pool="narrow") for n in (1, 2, 3)]
    join = Part("join", "succeed", [side.task_id for side in sides])
    slow_fan = Script("slow_fan", "trigger", runs=4, max_active_runs=1, max_active_tasks=16, parts=[*sides, join])
    storm = Storm(tmp_path, seed=3, runs=40, faults=["messages are repeated"] * 6, bugs=[bug], also=[slow_fan])
    violations = storm.blow()
    assert any(complaint in violation for violation in violations), violations
