"""Assets, which Airflow 2 calls datasets: data that one DAG's tasks update and that starts other DAGs."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar
from urllib.parse import parse_qsl, urlencode, urlsplit

from backbeat.errors import InvalidInputError
from backbeat.rules.graph import AssetSpec
from backbeat.rules.schedule import AssetCondition

LONGEST_NAME = 1500


class BaseAsset:
    """Something that a DAG can be scheduled on. `a & b` waits for both, and `a | b` for either."""

    def __and__(self, other: "BaseAsset") -> "AssetAll":
        return AssetAll(self, other)

    def __or__(self, other: "BaseAsset") -> "AssetAny":
        return AssetAny(self, other)

    def condition(self) -> str | AssetCondition:
        raise NotImplementedError


class NamedAsset(BaseAsset):
    """One asset or alias. Two that have the same key are the same."""

    @property
    def key(self) -> str:
        """`uri:URI`, `name:NAME` or `alias:NAME`."""
        raise NotImplementedError

    def condition(self) -> str:
        return self.key

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NamedAsset) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


class Asset(NamedAsset):
    asset_type: ClassVar[str] = "asset"

    def __init__(
        self,
        name: str | None = None,
        uri: str | os.PathLike[str] | None = None,
        *,
        group: str | None = None,
        extra: dict[str, Any] | None = None,
        watchers: Iterable[Any] = (),
    ) -> None:
        if watchers:
            raise InvalidInputError(
                "Backbeat does not run an asset's `watchers`. "
                "Wait for the event with a deferrable sensor that has the asset as its outlet."
            )
        self.uri = _normal_uri(_checked(name if uri is None else str(uri), "An asset's name or URI"))
        # A URI that stands in for the name must not bring its password along.
        self.name = _without_password(_checked(str(uri) if name is None else name, "An asset's name"))
        self.group = group or self.asset_type
        self.extra = extra or {}

    @staticmethod
    def ref(*, name: str = "", uri: str = "") -> "AssetRef":
        """Stands for an asset that is defined elsewhere."""
        if bool(name) == bool(uri):
            raise TypeError("Asset.ref() takes either a name or a uri.")
        return AssetRef(name=name, uri=uri and _normal_uri(uri))

    @property
    def key(self) -> str:
        return f"uri:{self.uri}"

    @property
    def spec(self) -> AssetSpec:
        return AssetSpec(self.uri, self.name)

    def __fspath__(self) -> str:
        return self.uri

    def __repr__(self) -> str:
        return f"{type(self).__name__}(name={self.name!r}, uri={self.uri!r})"


class Dataset(Asset):
    """Takes Airflow 2's arguments, `Dataset(uri, extra)`, as well as an asset's."""

    asset_type = "dataset"

    def __init__(self, name: str | None = None, uri: Any = None, **kwargs: Any) -> None:
        if isinstance(uri, dict):
            uri, kwargs["extra"] = None, uri
        super().__init__(name, uri, **kwargs)


class Model(Asset):
    asset_type = "model"


@dataclass(eq=False)
class AssetRef(NamedAsset):
    name: str = ""
    uri: str = ""

    @property
    def key(self) -> str:
        return f"name:{self.name}" if self.name else f"uri:{self.uri}"


@dataclass(eq=False)
class AssetAlias(NamedAsset):
    """Stands for whichever assets a task adds to it while it runs."""

    name: str
    group: str = "asset"

    def __post_init__(self) -> None:
        _checked(self.name, "An alias's name")

    @property
    def key(self) -> str:
        return f"alias:{self.name}"


class _Combination(BaseAsset):
    needs_all: ClassVar[bool]

    def __init__(self, *objects: BaseAsset) -> None:
        for each in objects:
            if not isinstance(each, BaseAsset):
                raise TypeError(f"A schedule on assets cannot hold {each!r}, which is not an asset.")
        self.objects = objects

    def condition(self) -> AssetCondition:
        return AssetCondition(self.needs_all, tuple(each.condition() for each in self.objects))


class AssetAll(_Combination):
    needs_all = True

    def __and__(self, other: BaseAsset) -> "AssetAll":
        return AssetAll(*self.objects, other)


class AssetAny(_Combination):
    needs_all = False

    def __or__(self, other: BaseAsset) -> "AssetAny":
        return AssetAny(*self.objects, other)


@dataclass
class Metadata:
    """A task yields this to attach `extra` to an asset's event, or to add the asset to an alias."""

    asset: Asset | str
    extra: dict[str, Any] = field(default_factory=dict)
    alias: AssetAlias | str | None = None


def outlet_specs(outlets: Iterable[Any]) -> tuple[AssetSpec, ...]:
    """The assets that a task always updates. Aliases and lineage entities among its outlets are none."""
    return tuple(dict.fromkeys(outlet.spec for outlet in outlets if isinstance(outlet, Asset)))


def _checked(text: Any, what: str) -> str:
    if not isinstance(text, str) or not text.strip() or len(text) > LONGEST_NAME:
        raise InvalidInputError(f"{what} must be a text of 1 to {LONGEST_NAME} characters, not {text!r:.60}.")
    return text


def _without_password(uri: str) -> str:
    parts = urlsplit(uri)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl() if parts.password else uri


def _normal_uri(uri: str) -> str:
    """Spellings that Airflow takes for the same asset become one."""
    parts = urlsplit(_without_password(uri))
    if not parts.scheme or parts.scheme.startswith("x-"):
        return uri
    query = urlencode(sorted(parse_qsl(parts.query)))
    return parts._replace(path=parts.path.rstrip("/") or "/", query=query, fragment="").geturl()
