"""Providers report metrics and lineage whether or not anything collects them. Here nothing does."""

from typing import Self


def _ignore(*args: object, **kwargs: object) -> None:
    pass


class _Timer:
    duration = None

    def __init__(self, *args: object, **kwargs: object) -> None:
        pass

    def start(self) -> Self:
        return self

    __enter__ = start
    stop = __exit__ = _ignore


class Stats:
    incr = decr = gauge = timing = staticmethod(_ignore)
    timer = _Timer


class _LineageCollector:
    """Without any one of these, the provider common-compat would patch in a collector of its own."""

    add_input_asset = add_output_asset = create_asset = add_extra = _ignore
    collected_assets = _extra = None


get_hook_lineage_collector = _LineageCollector
