"""Errors as their reader needs them: the cause in one line, and a traceback of their own code."""

from traceback import FrameSummary, StackSummary, TracebackException

from backbeat.authoring.dag import PACKAGE_FOLDER
from backbeat.authoring.masking import redact

MAX_CAUSE_LENGTH = 1000


def cause_of(error: BaseException) -> str:
    """Such as `KeyError: 'region'`."""
    try:
        text = error.msg if isinstance(error, SyntaxError) else str(error)
    except Exception:
        text = ""
    line = " ".join(redact(str(text).encode(errors="backslashreplace").decode()).split())
    return f"{type(error).__name__}: {line}"[:MAX_CAUSE_LENGTH] if line else type(error).__name__


def user_traceback(error: BaseException) -> str:
    report = TracebackException.from_exception(error)
    pending = [report]
    while pending:
        part = pending.pop()
        part.stack = StackSummary.from_list([frame for frame in part.stack if _is_users(frame)])
        pending += filter(None, (part.__cause__, part.__context__, *(part.exceptions or ())))
    return "".join(report.format()).rstrip()


def _is_users(frame: FrameSummary) -> bool:
    return not frame.filename.startswith((PACKAGE_FOLDER, "<frozen ", "<string>"))
