"""`macros` in templates: date helpers, a few modules, and the macros of each plugin under the plugin's name."""

import importlib
from datetime import datetime, timedelta
from types import SimpleNamespace
from typing import Any

from backbeat.authoring.plugins import provided_by


def ds_add(ds: str, days: int) -> str:
    """`ds_add("2024-01-15", -1)` is "2024-01-14"."""
    return (datetime.strptime(str(ds), "%Y-%m-%d") + timedelta(days)).strftime("%Y-%m-%d") if days else str(ds)


def ds_format(ds: str, input_format: str, output_format: str) -> str:
    return datetime.strptime(str(ds), input_format).strftime(output_format)


def ds_format_locale(ds: str, input_format: str, output_format: str, locale: str | None = None) -> str:
    """`output_format` is a pattern of the Babel package, which must be installed."""
    dates = importlib.import_module("babel.dates")
    moment = datetime.strptime(str(ds), input_format)
    return str(dates.format_datetime(moment, output_format, locale=locale or dates.LC_TIME or "en_US"))


def datetime_diff_for_humans(dt: datetime, since: datetime | None = None) -> str:
    import pendulum

    return pendulum.instance(dt).diff_for_humans(pendulum.instance(since) if since else None)


def __getattr__(name: str) -> Any:
    if name in {"dateutil", "json", "time", "uuid", "yaml"}:
        return importlib.import_module(name)
    if name == "random":
        return importlib.import_module("random").random
    # Python and Jinja probe a module for their own protocols, which is no reason to look for plugins.
    if not name.startswith("_") and (macros := provided_by(name, "macros")):
        return SimpleNamespace(**macros)
    raise AttributeError(f"There is no macro {name!r}.")
