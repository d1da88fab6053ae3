"""`backbeat config`."""

from collections.abc import Iterator
from pathlib import Path

import click

from backbeat.cli.output import Row, output_option, show_rows
from backbeat.errors import NotFoundError

HIDDEN = "***"

# Airflow's options that DAG code reads as they are, through `conf`.
_READ_BY_TASKS = {
    "smtp": "smtp_host smtp_port smtp_starttls smtp_ssl smtp_user smtp_password smtp_mail_from smtp_timeout",
    "email": "email_conn_id from_email",
    "secrets": "backend backend_kwargs",
    "operators": "default_deferrable",
    "sensors": "default_timeout",
    "webserver": "base_url",
}


@click.group()
def config() -> None:
    """Show the settings, ours and those taken from Airflow's. Secrets are hidden."""


@config.command("list")
@output_option
def list_settings(output: str) -> None:
    """Show each value, and where it came from."""
    options = (_option(section, key) for section, keys in _READ_BY_TASKS.items() for key in keys.split())
    show_rows([*_settings(), *options], output, if_empty="")


@config.command("get-value")
@click.argument("name")
@click.argument("option", required=False)
def get_value(name: str, option: str | None) -> None:
    """Print one value: `get-value dags_folder` or, as in Airflow, `get-value core dags_folder`."""
    from backbeat.settings import AIRFLOW_OPTIONS, PREFIX

    name = ".".join(filter(None, (name.removeprefix(PREFIX), option))).lower()
    section, _, key = name.rpartition(".")
    settings = {str(row["name"]): row["value"] for row in _settings()}
    if (ours := AIRFLOW_OPTIONS.get((section, key), name)) in settings:
        value = settings[ours]
    elif not section or (value := _option(section, key)["value"]) is None:
        raise NotFoundError.among("setting", name, settings)
    click.echo("" if value is None else value)


def _settings() -> Iterator[Row]:
    from backbeat.settings import PRIVATE, Settings, find_given

    settings, given = Settings.load(), find_given()
    for name in Settings.__struct_fields__:
        origin = given[name].origin if name in given else "default"
        yield _row(name, getattr(settings, name), origin, secret=name in PRIVATE)


def _option(section: str, key: str) -> Row:
    from backbeat.airflow_config import AirflowConfig, is_secret
    from backbeat.authoring.configuration import conf

    given = AirflowConfig().find(section, key)
    value = conf.get(section, key, fallback=None)
    return _row(f"{section}.{key}", value, given.origin if given else "default", secret=is_secret(key))


def _row(name: str, value: object, origin: str, *, secret: bool) -> Row:
    shown = HIDDEN if secret and value else str(value) if isinstance(value, Path) else value
    return {"name": name, "value": shown, "source": origin}
