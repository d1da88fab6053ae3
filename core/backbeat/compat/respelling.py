"""Gives a provider's module, just imported, what `old_spellings` says that it has lost."""

import functools
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

from backbeat.authoring.arguments import keywords_of, taking_defaults
from backbeat.authoring.hook import BaseHook
from backbeat.authoring.operator import BaseOperator
from backbeat.compat.names import ALL_MODULES, resolve
from backbeat.compat.old_spellings import EXTENDED, REMOVED_KEYWORDS
from backbeat.compat.retired.keywords import Arguments, Keywords
from backbeat.providers.catalog import MODULE_PREFIX


def respell(module: ModuleType) -> None:
    path, names = module.__name__.removeprefix(MODULE_PREFIX), vars(module)
    for name, target in EXTENDED.get(path, {}).items():
        names[name] = resolve(f"backbeat.compat.{target}")(names[name])
        names[name].__module__, names[name].__qualname__ = module.__name__, name
    for each in names.values():
        if isinstance(each, type) and issubclass(each, BaseOperator | BaseHook) and each.__module__ == module.__name__:
            _accept_keywords(each, REMOVED_KEYWORDS.get(path, {}))
    names["__getattr__"] = functools.partial(_removed_name, module.__name__, names.get("__getattr__"))


def _removed_name(module: str, own_getattr: Callable[[str], Any] | None, name: str) -> Any:
    if target := ALL_MODULES.get(module, {}).get(name):
        return resolve(target)
    if own_getattr:
        return own_getattr(name)
    raise AttributeError(f"module {module!r} has no attribute {name!r}")


def _accept_keywords(cls: Any, keywords: Keywords) -> None:
    init = cls.__init__
    taken = {name for base in cls.__mro__[:-1] if "__init__" in vars(base) for name in _own_keywords(base)}
    # A class that still has an old name keeps it. A function is there for the value's sake, so it always applies.
    keywords = {old: new for old, new in keywords.items() if old not in taken or callable(new)}
    if not keywords:
        return

    def respelt(self: Any, *args: Any, **kwargs: Any) -> None:
        init(self, *args, **_in_todays_words(kwargs, keywords))

    respelt.__signature__ = _with_keywords(inspect.signature(init), keywords)  # type: ignore[attr-defined]
    respelt.original = getattr(init, "original", init)  # type: ignore[attr-defined]
    cls.__init__ = taking_defaults(respelt) if issubclass(cls, BaseOperator) else respelt


def _own_keywords(cls: Any) -> frozenset[str]:
    return keywords_of(getattr(cls.__init__, "original", cls.__init__))[0]


def _in_todays_words(arguments: Arguments, keywords: Keywords) -> Arguments:
    """What `default_args` gave counts only where the task itself says nothing, in either spelling."""
    defaults = arguments.get("default_args") or {}
    own = {name: value for name, value in arguments.items() if name not in keywords}
    inherited: Arguments = {}
    for old in (old for old in keywords if old in arguments):
        meant = _meaning(keywords[old], arguments[old])
        if old in defaults and arguments[old] is defaults[old]:
            inherited = meant | inherited
            continue
        for name, value in meant.items():
            if own.get(name) not in (None, value, defaults.get(name)):
                raise TypeError(f"`{old}` is `{name}` today, which is given another value too. Keep one of the two.")
        own |= meant
    return inherited | own


def _meaning(new: str | Callable[[Any], Arguments], value: Any) -> Arguments:
    if value is None:
        return {}
    return new(value) if callable(new) else {new: value}


def _with_keywords(signature: inspect.Signature, keywords: Keywords) -> inspect.Signature:
    """`default_args` and `partial` go by the signature."""
    kind = inspect.Parameter.KEYWORD_ONLY
    added = (inspect.Parameter(old, kind, default=None) for old in keywords if old not in signature.parameters)
    return signature.replace(parameters=sorted([*signature.parameters.values(), *added], key=lambda one: one.kind))
