"""Logins, roles, secrets and limits."""

import json
import re

import pytest
import sqlalchemy as sa

from backbeat import Client
from backbeat.errors import ConflictError, InvalidInputError, NotFoundError
from backbeat.rules.access import ForbiddenError
from backbeat.rules.records import ConnectionRecord
from backbeat_web.guard import MAX_REQUEST_BYTES
from tests.support.web import ROLES


@pytest.fixture
def anonymous(web):
    with web.http() as http:
        yield http


@pytest.fixture
def user(cluster, name):
    """A viewer whose password is "first"."""
    return cluster.client.accounts.create_user(name, "first", "viewer").username


def log_in(http, username, password):
    return http.post("/auth/token", json={"username": username, "password": password})


def status_with(http, token):
    return http.get("/api/v2/pools", headers={"Authorization": f"Bearer {token}"}).status_code


def test_every_route_needs_a_login_but_these(anonymous):
    answers = {
        path: anonymous.request(method, re.sub(r"{\w+}", "1", path), json={}).status_code
        for path, methods in anonymous.get("/openapi.json").json()["paths"].items()
        for method in methods
        if path.startswith("/api")
    }

    assert {path for path, status in answers.items() if status != 401} == {
        *("/api/v2/monitor/health", "/api/v2/version", "/api/v1/health", "/api/v1/version")
    }
    assert anonymous.post("/api/client/Client.dags", json={}).status_code == 401


@pytest.mark.parametrize(
    ("least", "method", "path"),
    [
        ("Viewer", "GET", "/dags/none/dagRuns"),
        ("User", "POST", "/dags/none/dagRuns"),
        ("User", "DELETE", "/dags/none"),
        ("Op", "GET", "/variables"),
        ("Op", "GET", "/connections"),
        ("Op", "DELETE", "/pools/none"),
        ("Admin", "GET", "/eventLogs"),
    ],
)
def test_a_role_may_do_what_lesser_ones_may_and_more(web, least, method, path):
    refused = []
    for role in ROLES:
        with web.http(role, "/api/v2") as http:
            if http.request(method, path, json={}).status_code == 403:
                refused.append(role)

    assert refused == list(ROLES[ROLES.index(least) + 1 :])


def test_a_token_ends_with_its_revocation_or_its_user(cluster, anonymous, user):
    accounts = cluster.client.accounts
    revoked, kept, brief = (accounts.create_token("t", user, days) for days in (None, 1, 1e-9))
    assert status_with(anonymous, revoked.secret) == 200

    accounts.revoke_token(revoked.record.id)

    assert [status_with(anonymous, each.secret) for each in (revoked, kept, brief)] == [401, 200, 401]
    assert accounts.tokens(user) == [kept.record]
    accounts.delete_user(user)
    assert status_with(anonymous, kept.secret) == 401


def test_a_new_password_ends_logins_and_remembered_basic_auth(cluster, anonymous, user):
    token = log_in(anonymous, user, "first").json()["access_token"]
    assert anonymous.get("/api/v1/dags", auth=(user, "first")).status_code == 200

    cluster.client.accounts.update_user(user, password="second")

    assert status_with(anonymous, token) == 401
    assert [anonymous.get("/api/v1/dags", auth=(user, word)).status_code for word in ("first", "second")] == [401, 200]


def test_guessing_is_throttled_even_for_the_right_password(cluster, web, anonymous, user):
    assert log_in(anonymous, user, "first").status_code == 201
    assert [log_in(anonymous, user, f"guess {n}").status_code for n in range(6)] == [401] * 5 + [429]

    assert log_in(anonymous, user, "first").headers["Retry-After"] == "60"
    assert anonymous.get("/api/v1/dags", auth=(user, "first")).status_code == 429
    assert log_in(anonymous, "viewer", web.PASSWORD).status_code == 201
    cluster.client.accounts.update_user(user, password="second")
    assert log_in(anonymous, user, "second").status_code == 201


def test_passwords_and_tokens_are_stored_as_hashes(cluster, web):
    with cluster.client.installation.engine.database.engine.connect() as connection:
        stored = repr([connection.execute(sa.text(f"TABLE {table}")).all() for table in ("account", "token", "audit")])

    assert "$argon2id$" in stored
    assert not any(secret in stored for secret in (web.PASSWORD, *web.tokens.values()))


def test_users_handle_only_their_own_tokens_and_password(cluster, web, user):
    others = cluster.client.accounts.tokens("op")[0]
    with Client(url=web.url, token=cluster.client.accounts.create_token("own", user).secret) as client:
        assert client.accounts.create_token("second").record.username == user
        with pytest.raises(ForbiddenError):
            client.accounts.create_token("theirs", "admin")
        with pytest.raises(ForbiddenError):
            client.accounts.update_user(user, role="Admin")
        with pytest.raises(NotFoundError):
            client.accounts.revoke_token(others.id)
        with pytest.raises(InvalidInputError, match="present password"):
            client.accounts.change_password("wrong", "second")
        client.accounts.change_password("first", "second")


def test_an_admin_cannot_shut_everybody_out(web):
    with Client(url=web.url, token=web.tokens["Admin"]) as client:
        with pytest.raises(ConflictError):
            client.accounts.delete_user("admin")
        with pytest.raises(ConflictError):
            client.accounts.update_user("admin", role="Viewer")


def test_a_session_cannot_be_used_from_another_site(web, anonymous):
    form = {"username": "admin", "password": web.PASSWORD}
    assert anonymous.get("/pools?a=b").headers["Location"] == "/login?next=/pools%3Fa%3Db"
    assert anonymous.post("/login", data=form, headers={"Origin": "http://elsewhere.test"}).status_code == 403
    cookie = anonymous.post("/login", data=form).headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie
    secret = anonymous.cookies["backbeat_session"]
    csrf = re.search(r'name="csrf_token" value="(\w+)"', anonymous.get("/").text)[1]

    def change(**headers):
        return anonymous.delete("/api/v2/pools/none", headers=headers).status_code

    assert change() == change(**{"X-CSRF-Token": "0" * 64}) == 403
    assert change(**{"X-CSRF-Token": csrf, "Sec-Fetch-Site": "same-site"}) == 403
    assert change(**{"X-CSRF-Token": csrf}) == 404
    assert status_with(anonymous, secret) == 401
    anonymous.post("/logout", data={"csrf_token": csrf})
    assert anonymous.get("/api/v2/pools", headers={"Cookie": f"backbeat_session={secret}"}).status_code == 401


def test_secrets_are_not_sent_back_and_survive_an_edit(cluster, api, name):
    extra = {"region": "eu", "nested": [{"api_key": "psst-1"}]}
    cluster.client.set_connection(ConnectionRecord(name, "http", password="psst-2", extra=json.dumps(extra)))
    cluster.client.set_variable(f"{name}_token", "psst-3")
    cluster.client.set_variable(name, '{"password": "psst-4"}')

    shown = api.get(f"/connections/{name}").json()
    edited = shown | {"host": "new.test", "extra": shown["extra"].replace("eu", "us")}
    answers = [
        api.patch(f"/connections/{name}", json=edited),
        api.patch(f"/variables/{name}_token", json={"key": f"{name}_token", "value": "***", "description": "new"}),
        *map(api.get, ("/connections", "/variables", "/eventLogs?order_by=-id")),
        api.post("/connections", json={"password": "psst-5"}),
    ]

    assert [answer.status_code for answer in answers] == [200] * 5 + [422]
    assert not any("psst" in answer.text for answer in answers)
    stored = cluster.client.vault.connection(name)
    assert (stored.host, stored.password, json.loads(stored.extra)) == ("new.test", "psst-2", extra | {"region": "us"})
    assert cluster.client.vault.variable(f"{name}_token").value == "psst-3"


@pytest.mark.parametrize("announced", [True, False])
def test_a_request_over_the_limit_is_refused_by_it(api, announced):
    body = b" " * (MAX_REQUEST_BYTES + 1)

    answer = api.post("/variables", content=body if announced else iter([body]))

    assert answer.status_code == 413
    assert f"{MAX_REQUEST_BYTES:,} bytes" in answer.json()["detail"]


@pytest.mark.parametrize("path", ["/docs", "/login", "/api/v2/dags", "/no/such/page"])
def test_browsers_are_told_to_load_nothing_from_elsewhere(anonymous, path):
    answer = anonymous.get(path)

    assert "default-src 'none'" in answer.headers["Content-Security-Policy"]
    assert answer.headers["X-Content-Type-Options"] == "nosniff"
    assert not re.search(r'(src|href)="(https?:)?//', answer.text)
