"""`@asset`: a function that is at once an asset, the one task that updates it, and that task's DAG."""

import inspect
from collections.abc import Callable, Collection, Sequence
from typing import Any

from backbeat.authoring.airflow_dag import SdkDAG
from backbeat.authoring.assets import Asset, AssetAll, AssetRef, BaseAsset
from backbeat.authoring.calling import call
from backbeat.authoring.context import Context
from backbeat.authoring.operator import BaseOperator
from backbeat.authoring.runtime import current_runtime
from backbeat.authoring.task_decorator import Task

Function = Callable[..., Any]

_NOT_INLETS = ("self", "context", "outlet_events")


class _AssetOperator(BaseOperator):
    """Each parameter that has no default names an inlet, or is `self`, `context` or `outlet_events`."""

    custom_operator_name = "@asset"

    def __init__(self, *, function: Function, **kwargs: Any) -> None:
        parameters = inspect.signature(function).parameters.values()
        if wild := [each for each in parameters if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]:
            raise TypeError(f"The parameters of an @asset function name its inlets, so it cannot take {wild[0]}.")
        self.function = function
        self.wanted = [each.name for each in parameters if each.default is each.empty]
        inlets = [AssetRef(name=name) for name in self.wanted if name not in _NOT_INLETS]
        super().__init__(inlets=inlets, **kwargs)

    def execute(self, context: Context) -> Any:
        own = {"self": self.outlets[0], "context": context, "outlet_events": context["outlet_events"]}
        return call(
            self.function, context, **{name: own[name] if name in own else _named(name) for name in self.wanted}
        )


class _AssetDecorator:
    """Keywords that are not the asset's own go to its DAG: `schedule`, `tags`, `params` and so on."""

    def __call__(
        self,
        *,
        name: str | None = None,
        uri: str | None = None,
        group: str | None = None,
        extra: dict[str, Any] | None = None,
        watchers: Collection[Any] = (),
        **dag_arguments: Any,
    ) -> Callable[[Function], Asset]:
        def define(function: Function) -> Asset:
            made = Asset(name or function.__name__, uri, group=group, extra=extra, watchers=watchers)
            _define_dag(function, [made], {"dag_id": made.name, **dag_arguments})
            return made

        return define

    def multi(self, *, outlets: Sequence[BaseAsset], **dag_arguments: Any) -> Callable[[Function], AssetAll]:
        """For a function that updates several assets."""

        def define(function: Function) -> AssetAll:
            _define_dag(function, outlets, {"dag_id": function.__name__, **dag_arguments})
            return AssetAll(*outlets)

        return define


asset = _AssetDecorator()


def _define_dag(function: Function, outlets: Sequence[BaseAsset], dag_arguments: dict[str, Any]) -> None:
    with SdkDAG(catchup=False, **dag_arguments):
        if isinstance(function, Task):
            function.override(outlets=list(outlets))()
        else:
            _AssetOperator(task_id=function.__name__, function=function, outlets=list(outlets))


def _named(name: str) -> Asset:
    """An inlet's URI is known from its events. Until it has had one, its name stands in."""
    events = current_runtime().find_asset_events(AssetRef(name=name).key)
    return Asset(name, events[-1].asset.uri if events else None)
