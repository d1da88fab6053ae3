"""What becomes of a try that has ended."""

import math
import random

from backbeat.rules.graph import RetryPolicy
from backbeat.rules.states import TaskState
from backbeat.rules.work import Ending

LONGEST_BACKOFF = 24 * 60 * 60

_STATES = {
    Ending.SUCCESS: TaskState.SUCCESS,
    Ending.SKIPPED: TaskState.SKIPPED,
    Ending.FAILED: TaskState.FAILED,
    Ending.GAVE_UP: TaskState.FAILED,
    Ending.RESCHEDULED: TaskState.UP_FOR_RESCHEDULE,
    Ending.DEFERRED: TaskState.DEFERRED,
}


def state_after(ending: Ending, try_number: int, max_tries: int) -> TaskState:
    return TaskState.UP_FOR_RETRY if ending is Ending.FAILED and try_number <= max_tries else _STATES[ending]


def retry_delay(policy: RetryPolicy, try_number: int) -> float:
    """Seconds to wait after the given try. A back-off is whole seconds, with jitter of up to as much again."""
    if not policy.backoff:
        return policy.delay
    # The exponent is capped only so that a task with thousands of retries cannot overflow a float.
    least = max(1, math.ceil(policy.delay * policy.backoff ** min(try_number - 1, 64)))
    return min(random.randrange(least, 2 * least), policy.max_delay or math.inf, LONGEST_BACKOFF)
