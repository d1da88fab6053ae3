"""The Jinja environment of a DAG. Importing Jinja is slow, so this module is loaded at the first real template."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, MutableMapping
from datetime import datetime
from enum import Enum
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import jinja2
from jinja2.nativetypes import NativeEnvironment
from jinja2.sandbox import SandboxedEnvironment, is_internal_attribute

from backbeat.authoring import enums
from backbeat.authoring.context_variables import DATE_FORMATS

if TYPE_CHECKING:
    from backbeat.authoring.dag import DAG


class _TextEnvironment(SandboxedEnvironment):
    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        """As in Airflow, a template may read a name that starts with one underscore."""
        return not is_internal_attribute(obj, attr)


def environment(dag: DAG | None, native: bool) -> jinja2.Environment:
    options: dict[str, Any] = {"undefined": jinja2.StrictUndefined, "extensions": ["jinja2.ext.do"]}
    if dag is not None:
        options["loader"] = jinja2.FileSystemLoader(dag.template_folders)
        options["undefined"] = dag.template_undefined or jinja2.StrictUndefined
        if dag.dialect.renders_constants_by_name and not native:
            options["finalize"] = _by_name
        options |= dag.jinja_environment_kwargs or {}
    env = NativeEnvironment(**options) if native else _TextEnvironment(**options)
    env.filters |= {name: _passing_none(format_date) for name, format_date in DATE_FORMATS.items()}
    if dag is not None:
        env.globals.update(dag.user_defined_macros or {})
        env.filters.update(dag.user_defined_filters or {})
    return env


def _by_name(value: Any) -> Any:
    is_constant = isinstance(value, Enum) and type(value).__module__ == enums.__name__
    return f"{type(value).__name__}.{value.name}" if is_constant else value


def _passing_none(format_date: Callable[[datetime], str]) -> Callable[[datetime | None], str | None]:
    return lambda moment: None if moment is None else format_date(moment)


@lru_cache(maxsize=4096)
def compile_text(env: jinja2.Environment, text: str) -> jinja2.Template:
    return env.from_string(text)


def render(template: jinja2.Template, context: MutableMapping[str, Any]) -> Any:
    """`Template.render` would copy the context, and so compute every lazy value in it."""
    env = template.environment
    variables: Any = ChainMap(context, template.globals)
    try:
        return env.concat(template.root_render_func(template.new_context(variables, shared=True)))
    except Exception:
        env.handle_exception()


# Jinja builds its lexer at the first template. Whoever imports this module before forking has done that for all.
environment(None, native=False).from_string("{{ ds }}")
