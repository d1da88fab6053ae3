"""Airflow's helpers for dates."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from backbeat.authoring import timezone
from backbeat.rules.cron import PRESETS

cron_presets = dict(PRESETS)


def days_ago(n: int, hour: int = 0, minute: int = 0, second: int = 0, microsecond: int = 0) -> datetime:
    """That time of day, in UTC, `n` days before today."""
    return timezone.utcnow().replace(hour=hour, minute=minute, second=second, microsecond=microsecond) - timedelta(n)


def date_of_run(context: Mapping[str, Any]) -> datetime:
    """The logical date, or `run_after` for a run that has none."""
    date: datetime = context.get("logical_date") or context["dag_run"].run_after
    return date


def parse_execution_date(execution_date_str: str) -> datetime:
    return timezone.parse(execution_date_str)


def datetime_to_nano(datetime: datetime) -> int:
    return (datetime - timezone.utc_epoch()) // timedelta(microseconds=1) * 1000
