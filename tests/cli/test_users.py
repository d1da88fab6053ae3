"""`backbeat users`."""

import json

import pytest

from backbeat.client.logins import Logins
from backbeat.rules.access import LoginError


@pytest.fixture
def logins(idle):
    return Logins(idle.client.installation.engine.database)


def test_making_a_user_again_changes_nothing_and_a_reset_changes_the_password(idle_cli, logins):
    idle_cli("users create -u first -r admin -e first@example.com", stdin="piped in\n")
    assert "unchanged" in idle_cli("users create -u first -r Viewer -p other").stderr
    assert logins.verify("first", "piped in", "here") == "Admin"

    password = idle_cli("users reset-password -e first@example.com --use-random-password").stdout.split()[-1]
    assert logins.verify("first", password, "here") == "Admin"
    assert "password is needed" in idle_cli.refusal("users create -u second -r Op")


def test_adding_a_role_never_lowers_it_and_a_deleted_user_is_gone(idle_cli):
    def roles():
        return [row["roles"] for row in idle_cli.rows("users list") if row["username"] == "third"]

    idle_cli("users create -u third -r User -p secret")
    for command, role in (("add-role -r Op", "Op"), ("add-role -r Viewer", "Op"), ("set-role -r Viewer", "Viewer")):
        idle_cli(f"users {command} -u third")
        assert roles() == [[role]]
    idle_cli("users delete -u third")
    assert roles() == []


def test_a_token_acts_as_its_user_until_it_is_revoked(idle_cli, logins):
    idle_cli("users create -u robot -r User -p secret")
    [secret] = idle_cli("users tokens create deploys -u robot --days 1").stdout.split()
    assert logins.holder(secret, "api").username == "robot"
    [token] = idle_cli.rows("users tokens list -u robot")
    idle_cli("users tokens revoke", token["id"])
    with pytest.raises(LoginError):
        logins.holder(secret, "api")


def test_users_are_imported_from_airflows_file_and_exported_to_it(idle_cli, logins, tmp_path):
    idle_cli("users create -u known -r Viewer -p kept -f Old")
    known = {
        "id": 7,
        "username": "known",
        "roles": ["Op"],
        "firstname": "Zoë",
        "lastname": "",
        "email": "z@example.com",
    }
    (file := tmp_path / "users.json").write_text(json.dumps([known, {"username": "fresh", "roles": ["User", "Admin"]}]))

    assert "No password is set for 'fresh'" in idle_cli("users import", file).stderr
    assert logins.verify("known", "kept", "here") == "Op"
    exported = {user["username"]: user for user in json.loads(idle_cli("users export -").stdout)}
    assert exported["known"] | {"id": 7} == known
    assert exported["fresh"]["roles"] == ["Admin"]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"username": "guest", "roles": ["Public"]}, "'guest' has none of the roles"),
        ({"username": "a:b", "roles": ["Op"]}, "'a:b' is not"),
        ({"username": "whole", "roles": ["Op"]}, "more than once"),
        ({"username": "nul", "roles": ["Op"], "email": "\0"}, "cannot be stored"),
        ({"roles": ["Op"]}, "number 2 is unusable"),
    ],
)
def test_one_unusable_user_keeps_all_from_being_imported(idle, idle_cli, tmp_path, second, message):
    (file := tmp_path / "users.json").write_text(json.dumps([{"username": "whole", "roles": ["Op"]}, second]))
    assert message in idle_cli.refusal("users import", file)
    assert "whole" not in [user.username for user in idle.client.accounts.users()]
