"""Notifiers: reusable callbacks with templated fields."""

import copy
from typing import Any

from backbeat.authoring.context import Context
from backbeat.authoring.logs import LoggingMixin
from backbeat.authoring.templates import Templater

_SLA_ARGUMENTS = ("dag", "task_list", "blocking_task_list", "slas", "blocking_tis")


class BaseNotifier(LoggingMixin, Templater):
    """Subclass it, define `notify`, and give an instance wherever a callback goes."""

    def __init__(self, context: Context | None = None) -> None:
        super().__init__()

    def notify(self, context: Context) -> None:
        raise NotImplementedError(f"{type(self).__name__} does not define notify().")

    def __call__(self, *args: Any) -> None:
        """Takes a context, or the five arguments of `sla_miss_callback`."""
        context = copy.copy(args[0]) if len(args) == 1 else Context(dict(zip(_SLA_ARGUMENTS, args, strict=True)))
        context.update({name: getattr(self, name) for name in self.template_fields})
        # One notifier often serves several callbacks, each of which must render the original templates.
        rendered = copy.copy(self)
        rendered.render_template_fields(context)
        rendered.notify(context)
