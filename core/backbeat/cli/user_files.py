"""`backbeat users import` and `export`, on Airflow's file: a JSON list of users, without passwords."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import click

from backbeat.cli.common import open_client
from backbeat.cli.output import counted, listed, remark
from backbeat.errors import InvalidInputError

if TYPE_CHECKING:
    from backbeat.client.accounts import Profile


@click.command("import")
@click.argument("file")
def import_users(file: str) -> None:
    """Make or update the users in a JSON file: all of them or, if one is unusable, none.

    The file has no passwords, so new users cannot log in until `backbeat users reset-password` gives them one.

    \b
    backbeat users import users.json
    """
    from backbeat.cli import entries

    with entries.importing(file):
        found = entries.parse(file, "json")
        if not isinstance(found, list):
            raise InvalidInputError("It must hold a list of users.")
        new = open_client().accounts.set_users([_profile(number, each) for number, each in enumerate(found, 1)])
    click.echo(f"Imported {counted(len(found), 'user')}: {len(new)} new, {len(found) - len(new)} updated.")
    if new:
        remark(f"No password is set for {listed(new)}. Give each one with `backbeat users reset-password -u NAME`.")


@click.command("export")
@click.argument("file")
def export_users(file: str) -> None:
    """Write all users, without their passwords, to a JSON file, or to standard output for -."""
    from backbeat.cli import entries

    rows = [
        {"id": user.id, "username": user.username, "email": user.email, "roles": [user.role]}
        | {"firstname": user.first_name, "lastname": user.last_name}
        for user in open_client().accounts.users()
    ]
    entries.save(file, json.dumps(rows, indent=4) + "\n", counted(len(rows), "user"))


def _profile(number: int, entry: Any) -> Profile:
    """Of several roles the highest counts, since it includes the others."""
    import msgspec

    from backbeat.client.accounts import Profile
    from backbeat.rules.access import Role

    class Entry(msgspec.Struct, forbid_unknown_fields=True):
        username: str
        roles: list[str]
        firstname: str | None = None
        lastname: str | None = None
        email: str | None = None
        id: Any = None

    try:
        user = msgspec.convert(entry, Entry)
    except msgspec.ValidationError as error:
        raise InvalidInputError(f"User number {number} is unusable: {error}.") from None
    held = {name.strip().capitalize() for name in user.roles}
    if not (roles := [role for role in Role if role in held]):
        raise InvalidInputError(f"User {user.username!r} has none of the roles {', '.join(Role)}.")
    if others := sorted(held.difference(roles)):
        remark(f"User {user.username!r} gets the role {roles[-1]} alone, as Backbeat has no {listed(others)}.")
    return Profile(user.username, roles[-1], user.firstname, user.lastname, user.email)
