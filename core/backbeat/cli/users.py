"""`backbeat users`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from backbeat.cli import user_files
from backbeat.cli.common import ID, open_client
from backbeat.cli.output import fields_of, output_option, remark, show_rows
from backbeat.errors import ConflictError, InvalidInputError, NotFoundError

if TYPE_CHECKING:
    from backbeat.client import Client
    from backbeat.store.accounts import UserRecord

_ROLES = click.Choice(["Admin", "Op", "User", "Viewer"], case_sensitive=False)

_username_option = click.option("-u", "--username", help="The user's name.")
_email_option = click.option("-e", "--email", help="The user's e-mail address, in place of the name.")
_role_option = click.option(
    "-r", "--role", type=_ROLES, required=True, metavar="ROLE", help="Admin, Op, User or Viewer."
)
_password_option = click.option("-p", "--password", help="The password.  [default: it is asked for]")
_random_option = click.option("--use-random-password", is_flag=True, help="Make up a password, and print it.")


@click.group(commands=[user_files.import_users, user_files.export_users])
def users() -> None:
    """Say who may use the web pages and the REST API."""


@users.command("list")
@output_option
def list_users(output: str) -> None:
    """List the users."""
    rows = [
        fields_of(user, "id username email first_name last_name") | {"roles": [user.role]}
        for user in open_client().accounts.users()
    ]
    show_rows(rows, output, if_empty="There are no users. Make one with `backbeat users create`.")


@users.command()
@click.option("-u", "--username", required=True, help="The name to log in with.")
@_role_option
@click.option("-f", "--firstname", default="", help="The first name.")
@click.option("-l", "--lastname", default="", help="The last name.")
@click.option("-e", "--email", default="", help="The e-mail address.")
@_password_option
@_random_option
def create(
    username: str, role: str, firstname: str, lastname: str, email: str, password: str | None, use_random_password: bool
) -> None:
    """Make a user. One who exists is left alone, so a set-up script can be run again.

    \b
    backbeat users create --username admin --role Admin --email admin@example.com
    """
    accounts = open_client().accounts
    if any(user.username == username for user in accounts.users()):
        remark(f"User {username!r} exists, and is unchanged. See `backbeat users reset-password` and `set-role`.")
        return
    password = _new_password(password, use_random_password)
    accounts.create_user(username, password, role, firstname, lastname, email)
    click.echo(f"User {username!r} is made, with the role {role}.{_mention(password, use_random_password)}")


@users.command("reset-password")
@_username_option
@_email_option
@_password_option
@_random_option
def reset_password(username: str | None, email: str | None, password: str | None, use_random_password: bool) -> None:
    """Give a user a new password, which ends their logins. Their API tokens stay."""
    client = open_client()
    username = _find(client, username, email).username
    password = _new_password(password, use_random_password)
    client.accounts.update_user(username, password=password)
    click.echo(f"User {username!r} has a new password.{_mention(password, use_random_password)}")


@users.command("set-role")
@_username_option
@_email_option
@_role_option
def set_role(username: str | None, email: str | None, role: str) -> None:
    """Change a user's role. A user has one, which includes all lesser ones."""
    client = open_client()
    _give_role(client, _find(client, username, email), role)


@users.command("add-role")
@_username_option
@_email_option
@_role_option
def add_role(username: str | None, email: str | None, role: str) -> None:
    """Raise a user to a role, unless the one that they have includes it."""
    client = open_client()
    user = _find(client, username, email)
    _give_role(client, user, min(user.role, role, key=_ROLES.choices.index))


@users.command()
@_username_option
@_email_option
def delete(username: str | None, email: str | None) -> None:
    """Delete a user, with their logins and tokens."""
    client = open_client()
    username = _find(client, username, email).username
    client.accounts.delete_user(username)
    click.echo(f"User {username!r} is deleted.")


@users.group()
def tokens() -> None:
    """Make and revoke API tokens. A token acts as its user."""


@tokens.command("create")
@click.argument("name")
@click.option("-u", "--username", required=True, help="Whom it acts as.")
@click.option("--days", type=float, metavar="N", help="How long it lasts.  [default: until it is revoked]")
def create_token(name: str, username: str, days: float | None) -> None:
    """Print a new token. It cannot be shown again.

    \b
    backbeat users tokens create deploys -u admin --days 90
    """
    accounts = open_client().accounts
    token = accounts.create_token(name, accounts.user(username).username, days)
    click.echo(token.secret)
    remark(f"It cannot be shown again. To revoke it: backbeat users tokens revoke {token.record.id}")


@tokens.command("list")
@click.option("-u", "--username", help="Only this user's.")
@output_option
def list_tokens(username: str | None, output: str) -> None:
    """List the tokens that are valid."""
    accounts = open_client().accounts
    owners = [accounts.user(username)] if username else accounts.users()
    found = [token for owner in owners for token in accounts.tokens(owner.username)]
    rows = [fields_of(token, "id username kind name created_at expires_at") for token in found]
    show_rows(rows, output, if_empty="There are no tokens.")


@tokens.command()
@click.argument("token_id", type=ID)
def revoke(token_id: int) -> None:
    """Revoke a token."""
    open_client().accounts.revoke_token(token_id)
    click.echo(f"Token {token_id} is revoked.")


def _find(client: Client, username: str | None, email: str | None) -> UserRecord:
    if bool(username) == bool(email):
        raise click.UsageError("Give either --username or --email.")
    if username:
        return client.accounts.user(username)
    match [user for user in client.accounts.users() if user.email == email]:
        case []:
            raise NotFoundError(f"No user has the e-mail address {email!r}.")
        case [user]:
            return user
    raise ConflictError(f"Several users have the e-mail address {email!r}. Give --username.")


def _give_role(client: Client, user: UserRecord, role: str) -> None:
    client.accounts.update_user(user.username, role=role)
    click.echo(f"User {user.username!r} has the role {role}.")


def _new_password(given: str | None, random: bool) -> str:
    import secrets
    import sys

    if given is not None and random:
        raise click.UsageError("Give --password or --use-random-password, not both.")
    if random:
        return secrets.token_urlsafe(12)
    if given is not None:
        return given
    if sys.stdin.isatty():
        return str(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    if piped := sys.stdin.readline().rstrip("\r\n"):
        return piped
    raise InvalidInputError("A password is needed: on standard input, or with --password or --use-random-password.")


def _mention(password: str, is_random: bool) -> str:
    return f" The password is {password}" if is_random else ""
