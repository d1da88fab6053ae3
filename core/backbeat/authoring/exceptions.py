"""Exceptions that DAGs and providers raise and catch. The names and the hierarchy are Airflow's."""

from datetime import datetime, timedelta
from typing import Any


class AirflowException(Exception):
    """An ordinary failure: the task is tried again if it has retries left."""

    status_code = 500


class AirflowSkipException(AirflowException):
    """Ends the task as skipped."""


class AirflowFailException(AirflowException):
    """Fails the task, whatever retries are left."""


class AirflowSensorTimeout(AirflowException):
    """A sensor ran out of time. It is not tried again."""


class AirflowRescheduleException(AirflowException):
    """Frees the worker slot, and has the same try go on at `reschedule_date`."""

    def __init__(self, reschedule_date: datetime) -> None:
        super().__init__(reschedule_date)
        self.reschedule_date = reschedule_date


# The next three are no `Exception`, so that a task's own `except Exception` lets them through.


class AirflowTaskTimeout(BaseException):
    """Raised inside a task that has outlived its `execution_timeout`."""


class AirflowTaskTerminated(BaseException):
    """Raised inside a task whose process got SIGTERM."""


class TaskDeferred(BaseException):
    """Frees the worker slot until `trigger` fires; the try then goes on in the operator's `method_name`."""

    def __init__(
        self,
        *,
        trigger: Any,
        method_name: str,
        kwargs: dict[str, Any] | None = None,
        timeout: timedelta | float | None = None,
    ) -> None:
        super().__init__()
        self.trigger = trigger
        self.method_name = method_name
        self.kwargs = kwargs
        self.timeout = timedelta(seconds=timeout) if isinstance(timeout, int | float) else timeout


class TaskDeferralError(AirflowException):
    """The trigger of a deferred task failed."""


class TaskDeferralTimeout(TaskDeferralError):
    """The trigger of a deferred task did not fire in time."""


class AirflowBadRequest(AirflowException):
    status_code = 400


class AirflowNotFoundException(AirflowException):
    status_code = 404


class AirflowConfigException(AirflowException):
    """A setting is missing or cannot be used."""


class AirflowOptionalProviderFeatureException(AirflowException):
    """A provider lacks the library that one of its optional parts needs."""


class AirflowPluginException(AirflowException):
    pass


class AirflowTimetableInvalid(AirflowException):
    pass


class AirflowClusterPolicyViolation(AirflowException):
    pass


class AirflowClusterPolicyError(AirflowException):
    pass


class AirflowClusterPolicySkipDag(AirflowException):
    pass


class AirflowDagCycleException(AirflowException):
    pass


class AirflowDagDuplicatedIdException(AirflowException):
    pass


class AirflowDagInconsistent(AirflowException):
    pass


class DuplicateTaskIdFound(AirflowException):
    pass


class FailFastDagInvalidTriggerRule(AirflowException):
    pass


class ParamValidationError(AirflowException):
    pass


class SerializationError(AirflowException):
    pass


class XComNotFound(AirflowException):
    """A task's argument names an XCom key that was never stored."""

    def __init__(self, dag_id: str, task_id: str, key: str) -> None:
        super().__init__(f"Task {task_id!r} of {dag_id!r} stored no XCom with the key {key!r}.")
        self.dag_id, self.task_id, self.key = dag_id, task_id, key


class XComForMappingNotPushed(AirflowException):
    """A task that others are mapped over returned nothing."""


class UnmappableXComTypePushed(AirflowException):
    """A task that others are mapped over returned neither a list nor a dict."""


class TaskNotFound(AirflowNotFoundException):
    pass


class TaskInstanceNotFound(AirflowNotFoundException):
    pass


class DagNotFound(AirflowNotFoundException):
    pass


class DagRunNotFound(AirflowNotFoundException):
    pass


class PoolNotFound(AirflowNotFoundException):
    pass


class DagRunAlreadyExists(AirflowBadRequest):
    pass


class AirflowProviderDeprecationWarning(DeprecationWarning):
    deprecated_provider_since: str | None = None


class RemovedInAirflow3Warning(DeprecationWarning):
    pass


class RemovedInAirflow4Warning(DeprecationWarning):
    pass
