"""The base class of every operator."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Unpack

from backbeat.authoring.arguments import OperatorArguments, taking_defaults
from backbeat.authoring.calling import call
from backbeat.authoring.exceptions import TaskDeferralError, TaskDeferralTimeout, TaskDeferred
from backbeat.authoring.mapping import MappedOperator, OperatorPartial
from backbeat.authoring.node import AbstractOperator
from backbeat.authoring.trigger import END_TASK, StartTriggerArgs, end_task

if TYPE_CHECKING:
    import jinja2

    from backbeat.authoring.context import Context

TRIGGER_FAILED = "__fail__"
"""The `next_method` of a deferred task whose trigger raised or ran out of time."""


class BaseOperatorLink:
    """A link from a task to an outside system. Providers declare them in `operator_extra_links`."""

    operators: ClassVar[Sequence[type[BaseOperator]]] = ()

    @property
    def xcom_key(self) -> str:
        return f"_link_{type(self).__name__}"


class BaseOperator(AbstractOperator):
    """One kind of work. A subclass takes keyword arguments, hands the rest to `super().__init__`, and has `execute`.

    The attributes named in `template_fields` are rendered before `execute`, and may hold other tasks' outputs.
    """

    template_fields_renderers: ClassVar[Mapping[str, str]] = {}
    operator_extra_links: Collection[BaseOperatorLink] = ()
    shallow_copy_attrs: Sequence[str] = ()
    ui_color = "#fff"
    ui_fgcolor = "#000"
    start_from_trigger = False
    start_trigger_args: StartTriggerArgs | None = None

    instance_of: MappedOperator | None = None
    """Set, before `__init__`, on the operator that is made to run one instance of a mapped task."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if isinstance(cls.template_fields, str):  # ("sql") is a common slip for ("sql",).
            cls.template_fields = (cls.template_fields,)
        if "__init__" in vars(cls) or not hasattr(cls.__init__, "takes_defaults"):
            cls.__init__ = taking_defaults(cls.__init__)  # type: ignore[method-assign]

    def __init__(self, **kwargs: Unpack[OperatorArguments]) -> None:
        super().__init__()
        arguments: dict[str, Any] = dict(kwargs)
        if "task_id" not in arguments:
            raise TypeError(f"{type(self).__name__} needs a task_id.")
        self._take_common_arguments(arguments.pop("task_id"), arguments)
        if self.instance_of is None:
            self._join_dag(kwargs.get("dag"), kwargs.get("task_group"))
        else:
            self.instance_of.share_place_with(self)

    @classmethod
    def partial(cls, *, task_id: str, **kwargs: Any) -> OperatorPartial:
        """The arguments that all instances share. Follow it with `.expand()` or `.expand_kwargs()`."""
        return OperatorPartial(cls, {"task_id": task_id, **kwargs})

    def execute(self, context: Context) -> Any:
        """Do the work. What it returns becomes the XCom `return_value`."""
        raise NotImplementedError(f"{self.task_type} has no execute() method.")

    def pre_execute(self, context: Context) -> None:
        if self._pre_execute_hook is not None:
            call(self._pre_execute_hook, context, context)

    def post_execute(self, context: Context, result: Any = None) -> None:
        if self._post_execute_hook is not None:
            call(self._post_execute_hook, context, context, result)

    def on_kill(self) -> None:
        """Stop work that would outlive the task's process. Called on a timeout and on SIGTERM."""

    def defer(
        self,
        *,
        trigger: Any,
        method_name: str,
        kwargs: dict[str, Any] | None = None,
        timeout: timedelta | float | None = None,
    ) -> NoReturn:
        """Give up the worker slot until `trigger` fires, then go on in a new process with `method_name`."""
        raise TaskDeferred(trigger=trigger, method_name=method_name, kwargs=kwargs, timeout=timeout)

    def resume_execution(self, next_method: str, next_kwargs: dict[str, Any] | None, context: Context) -> Any:
        arguments = next_kwargs or {}
        if next_method == TRIGGER_FAILED:
            raise (TaskDeferralTimeout if arguments.get("timed_out") else TaskDeferralError)(arguments.get("error"))
        if next_method == END_TASK:
            return end_task(context, arguments["event"])
        return call(getattr(self, next_method), context, context, **arguments)

    def templated_values(self) -> list[Any]:
        return [] if self.instance_of else [getattr(self, name, None) for name in self.template_fields]

    def render_template_fields(self, context: Context, jinja_env: jinja2.Environment | None = None) -> None:
        verbatim = set(map(id, self.pulled_arguments))
        self._do_render_template_fields(self, self.template_fields, context, jinja_env, verbatim)

    def add_inlets(self, inlets: Iterable[Any]) -> None:
        self.inlets.extend(inlets)

    def add_outlets(self, outlets: Iterable[Any]) -> None:
        self.outlets.extend(outlets)

    @staticmethod
    def xcom_push(context: Context, key: str, value: Any, execution_date: object = None) -> None:
        context["task_instance"].xcom_push(key, value)

    @staticmethod
    def xcom_pull(context: Context, *args: Any, **kwargs: Any) -> Any:
        return context["task_instance"].xcom_pull(*args, **kwargs)
