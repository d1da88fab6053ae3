"""Users, one's own password and tokens, and the audit log."""

from fastapi import APIRouter, Response

from backbeat.client.logins import IssuedToken
from backbeat.rules.access import Role
from backbeat.store.audit import AuditQuery
from backbeat_web.pages.forms import OptionalNumber, Text, Tick
from backbeat_web.pages.rendering import PageNumber, Visit, go_to

AUDIT_PAGE_SIZE = 50

router = APIRouter()


@router.get("/users")
def users(visit: Visit) -> Response:
    return visit.page("admin/users.html", users=visit.client.accounts.users())


@router.get("/users/edit")
def form(visit: Visit, username: str = "") -> Response:
    accounts = visit.client.accounts
    accounts.actor.require(Role.ADMIN)
    user = accounts.user(username) if username else None
    return visit.page("admin/user.html", user=user, tokens=accounts.tokens(username) if user else [])


@router.post("/users/edit")
def save(
    visit: Visit,
    username: Text,
    role: Text,
    password: Text = "",
    first_name: Text = "",
    last_name: Text = "",
    email: Text = "",
    is_new: Tick = False,
) -> Response:
    accounts, details = visit.client.accounts, {"first_name": first_name, "last_name": last_name, "email": email}
    if is_new:
        accounts.create_user(username, password, role, **details)
    else:
        accounts.update_user(username, role=role, password=password or None, **details)
    return go_to("/users")


@router.post("/users/delete")
def delete(visit: Visit, username: Text) -> Response:
    visit.client.accounts.delete_user(username)
    return go_to("/users")


@router.get("/account")
def account(visit: Visit) -> Response:
    return _account(visit, None)


@router.post("/account")
def create_token(visit: Visit, name: Text, days: OptionalNumber = None) -> Response:
    return _account(visit, visit.client.accounts.create_token(name, days=days))


@router.post("/account/password")
def change_password(visit: Visit, password: Text, new_password: Text) -> Response:
    visit.client.accounts.change_password(password, new_password)
    return go_to("/login")


@router.post("/tokens/{token_id}/revoke")
def revoke_token(visit: Visit, token_id: int, back: Text = "/account") -> Response:
    visit.client.accounts.revoke_token(token_id)
    return go_to(back)


@router.get("/audit")
def audit(visit: Visit, username: str = "", dag_id: str = "", event: str = "", page: PageNumber = 1) -> Response:
    query = AuditQuery(
        username=username or None,
        dag_id=dag_id or None,
        event=event or None,
        offset=(page - 1) * AUDIT_PAGE_SIZE,
        limit=AUDIT_PAGE_SIZE,
    )
    found = visit.client.audit_log(query)
    has_more = found.total > page * AUDIT_PAGE_SIZE
    return visit.live_page("admin/audit.html", entries=found.items, query=query, page=page, has_more=has_more)


def _account(visit: Visit, issued: IssuedToken | None) -> Response:
    return visit.page("admin/account.html", tokens=visit.client.accounts.tokens(), issued=issued)
