"""A task's view of asset events: those that it emits, those of its inlets, and those that started its run."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import permutations
from typing import Any, Generic, TypeVar

import msgspec

from backbeat.authoring import timezone
from backbeat.authoring.assets import Asset, AssetAlias, AssetRef, Metadata, NamedAsset
from backbeat.authoring.context import get_current_context
from backbeat.authoring.runtime import current_runtime
from backbeat.errors import InvalidInputError
from backbeat.rules.records import AssetEventRecord, RunQuery
from backbeat.rules.work import AssetUpdate

T = TypeVar("T")


class AssetEvent:
    def __init__(self, record: AssetEventRecord) -> None:
        self.id = record.id
        self.asset = self.dataset = Asset(record.asset.name, record.asset.uri)
        self.uri = record.asset.uri
        self.extra = record.extra
        self.timestamp = record.timestamp
        self.source_aliases = [AssetAlias(name) for name in record.aliases]
        self.source_dag_id = record.source_dag_id
        self.source_run_id = record.source_run_id
        self.source_task_id = record.source_task_id
        self.source_map_index = record.source_map_index

    @cached_property
    def source_dag_run(self) -> Any:
        from backbeat.authoring.dag_run import DagRun

        if not (self.source_dag_id and self.source_run_id):
            return None
        runs = current_runtime().find_runs(RunQuery(dag_ids=(self.source_dag_id,), run_ids=(self.source_run_id,)))
        return DagRun(runs[0]) if runs else None

    @cached_property
    def source_task_instance(self) -> Any:
        """The task that emitted it, whose XComs are pulled by the reader's rules."""
        from backbeat.authoring.xcoms import XComs

        if not (self.source_task_id and self.source_dag_run):
            return None
        if ti := self.source_dag_run.get_task_instance(self.source_task_id, map_index=self.source_map_index):
            ti.xcoms = XComs(ti, get_current_context()["dag"].dialect)
        return ti

    def is_of(self, target: NamedAsset) -> bool:
        return target in (self.asset, AssetRef(name=self.asset.name), *self.source_aliases)

    def __repr__(self) -> str:
        return f"AssetEvent(uri={self.uri!r}, extra={self.extra!r}, source_dag_id={self.source_dag_id!r})"


class EventList(list[AssetEvent]):
    """Oldest first. Each method gives a new list."""

    def after(self, after: str | datetime) -> "EventList":
        start = timezone.as_moment(after)
        return EventList(event for event in self if event.timestamp >= start)

    def before(self, before: str | datetime) -> "EventList":
        end = timezone.as_moment(before)
        return EventList(event for event in self if event.timestamp <= end)

    def ascending(self, ascending: bool = True) -> "EventList":
        return EventList(sorted(self, key=lambda event: event.id, reverse=not ascending))

    def limit(self, limit: int) -> "EventList":
        return EventList(self[:limit])


class _ByAsset(Generic[T]):
    def __getitem__(self, key: Any) -> T:
        raise NotImplementedError

    def for_asset(self, *, name: str = "", uri: str = "") -> T:
        return self[Asset(name, uri) if name and uri else Asset.ref(name=name, uri=uri)]

    def for_asset_alias(self, *, name: str) -> T:
        return self[AssetAlias(name)]


@dataclass
class OutletEvent:
    """Set `extra` for an asset; call `add` for an alias."""

    extra: dict[str, Any] = field(default_factory=dict)
    added: list[tuple[Asset, dict[str, Any]]] = field(default_factory=list)

    def add(self, asset: Asset | str, extra: dict[str, Any] | None = None) -> None:
        self.added.append((Asset(asset) if isinstance(asset, str) else asset, extra or {}))


class OutletEvents(_ByAsset[OutletEvent]):
    """`outlet_events` in the context. As in Airflow 2, a text stands for an asset's URI or an alias's name."""

    def __init__(self) -> None:
        self._events: dict[NamedAsset | str, OutletEvent] = {}

    def __getitem__(self, key: NamedAsset | str) -> OutletEvent:
        return self._events.setdefault(key, OutletEvent())

    def record(self, metadata: Metadata) -> None:
        self[metadata.asset].extra.update(metadata.extra)
        if metadata.alias:
            self[metadata.alias].add(metadata.asset, metadata.extra)

    def updates(self, outlets: Iterable[Any]) -> tuple[AssetUpdate, ...]:
        """What a task with these outlets emits by succeeding. An asset added alike to two aliases is one event."""
        updates: list[AssetUpdate] = []
        through_aliases: dict[tuple[Asset, bytes], list[str]] = {}
        for outlet in dict.fromkeys(each for each in outlets if isinstance(each, Asset | AssetAlias)):
            events = [event for key, event in self._events.items() if _names(key, outlet)]
            if isinstance(outlet, Asset):
                extra = {name: value for event in events for name, value in event.extra.items()}
                updates.append(AssetUpdate(outlet.spec, msgspec.json.decode(_encode(outlet, extra))))
                continue
            for asset, extra in (pair for event in events for pair in event.added):
                through_aliases.setdefault((asset, _encode(asset, extra)), []).append(outlet.name)
        for (asset, encoded), aliases in through_aliases.items():
            updates.append(AssetUpdate(asset.spec, msgspec.json.decode(encoded), tuple(dict.fromkeys(aliases))))
        return tuple(updates)


class InletEvents(_ByAsset[EventList]):
    """`inlet_events` in the context: all past events of each of the task's inlets."""

    def __init__(self, inlets: Iterable[Any]) -> None:
        self._inlets = [inlet for inlet in inlets if isinstance(inlet, NamedAsset)]

    def __iter__(self) -> Iterator[NamedAsset]:
        return iter(self._inlets)

    def __len__(self) -> int:
        return len(self._inlets)

    def __getitem__(self, key: NamedAsset | str | int) -> EventList:
        inlet = self._inlets[key] if isinstance(key, int) else next((i for i in self if _names(key, i)), None)
        if inlet is None:
            raise KeyError(f"{key!r} is not among the task's inlets.")
        return EventList(map(AssetEvent, current_runtime().find_asset_events(inlet.key)))


class TriggeringEvents(_ByAsset[EventList], Mapping[Any, EventList]):
    """The events that started a run: by asset and alias as in Airflow 3, or `by_uri` as in Airflow 2."""

    def __init__(self, dag_id: str, run_id: str, *, by_uri: bool = False) -> None:
        self._run = dag_id, run_id
        self._by_uri = by_uri

    @cached_property
    def _events(self) -> list[AssetEvent]:
        return [AssetEvent(record) for record in current_runtime().find_triggering_events(*self._run)]

    def _keys(self) -> dict[Any, None]:
        if self._by_uri:
            return dict.fromkeys(event.uri for event in self._events)
        return dict.fromkeys(key for event in self._events for key in (event.asset, *event.source_aliases))

    def __getitem__(self, key: NamedAsset | str) -> EventList:
        target = Asset(key) if isinstance(key, str) else key
        return EventList(event for event in self._events if event.is_of(target))

    def __contains__(self, key: Any) -> bool:
        return bool(self[key])

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key] or default

    def __iter__(self) -> Iterator[Any]:
        return iter(self._keys())

    def __len__(self) -> int:
        return len(self._keys())

    def __repr__(self) -> str:
        return repr(dict(self))


def _names(key: NamedAsset | str, target: NamedAsset) -> bool:
    """Whether `key` is one of the ways to say `target`."""
    if isinstance(key, str):
        return key == getattr(target, "name", None) or Asset(key) == target
    return key == target or any(isinstance(a, Asset) and b == AssetRef(a.name) for a, b in permutations((key, target)))


def _encode(asset: Asset, extra: dict[str, Any]) -> bytes:
    try:
        return msgspec.json.encode(extra, order="sorted")
    except TypeError as error:
        raise InvalidInputError(f"The extra for the asset {asset.name!r} is not JSON: {error}.") from None
