"""E-mail over SMTP: `send_email`, and the alerts behind `email_on_failure` and `email_on_retry`."""

import html
import logging
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from backbeat.authoring.configuration import conf
from backbeat.authoring.connection import Connection, ConnectionAccessor
from backbeat.authoring.exceptions import AirflowConfigException
from backbeat.authoring.helpers import to_boolean
from backbeat.authoring.masking import mask_secret, redact

if TYPE_CHECKING:
    from email.message import EmailMessage, Message

log = logging.getLogger(__name__)

Addresses = str | Iterable[str]

SMTPS_PORT = 465


@dataclass(frozen=True)
class _Server:
    host: str
    port: int
    ssl: bool
    starttls: bool
    user: str | None
    password: str | None
    sender: str


def send_email(to: Addresses, subject: str, html_content: str, *args: Any, **kwargs: Any) -> None:
    """Send by the function that `[email] email_backend` names, or else by `send_email_smtp`, with its arguments."""
    backend = conf.getimport("email", "email_backend", fallback=None) or send_email_smtp
    backend(to, subject, html_content, *args, **kwargs)


def send_email_smtp(
    to: Addresses,
    subject: str,
    html_content: str,
    files: Iterable[str] | None = None,
    dryrun: bool = False,
    cc: Addresses | None = None,
    bcc: Addresses | None = None,
    mime_subtype: str = "mixed",
    mime_charset: str = "utf-8",
    conn_id: str | None = None,
    custom_headers: Mapping[str, Any] | None = None,
    from_email: str | None = None,
    **_: Any,
) -> None:
    message, recipients = build_mime_message(
        from_email, to, subject, html_content, files, cc, bcc, mime_subtype, mime_charset, custom_headers
    )
    send_mime_email(from_email, recipients, message, conn_id, dryrun)


def build_mime_message(
    mail_from: str | None,
    to: Addresses,
    subject: str,
    html_content: str,
    files: Iterable[str] | None = None,
    cc: Addresses | None = None,
    bcc: Addresses | None = None,
    mime_subtype: str = "mixed",
    mime_charset: str = "utf-8",
    custom_headers: Mapping[str, Any] | None = None,
) -> tuple["EmailMessage", list[str]]:
    """The message, and everyone who is to get it."""
    from email.message import EmailMessage
    from email.utils import formatdate

    shown, copied, hidden = (get_email_address_list(each or ()) for each in (to, cc, bcc))
    headers = {
        "Subject": " ".join(subject.splitlines()),
        "From": mail_from,
        "To": ", ".join(shown),
        "Cc": ", ".join(copied),
        "Date": formatdate(localtime=True),
        **(custom_headers or {}),
    }
    message = EmailMessage()
    for name, value in headers.items():
        if value:
            message[name] = value
    message.set_content(html_content, subtype="html", charset=mime_charset, cte="quoted-printable")
    message.make_mixed()
    for path in map(Path, files or ()):
        content, cid = path.read_bytes(), f"<{path.name}>"
        message.add_attachment(content, maintype="application", subtype="octet-stream", filename=path.name, cid=cid)
    message.set_type(f"multipart/{mime_subtype}")
    return message, shown + copied + hidden


def send_mime_email(
    e_from: str | None, e_to: Addresses, mime_msg: "Message", conn_id: str | None = None, dryrun: bool = False
) -> None:
    import smtplib
    import ssl

    if dryrun:
        return
    server, recipients = _server(conn_id or conf.get("email", "email_conn_id")), get_email_address_list(e_to)
    if "From" not in mime_msg:
        mime_msg["From"] = e_from or server.sender
    checked = conf.get("email", "ssl_context", fallback="default") != "none"
    context, timeout = ssl.create_default_context() if checked else None, conf.getfloat("smtp", "smtp_timeout")
    with (
        smtplib.SMTP_SSL(server.host, server.port, timeout=timeout, context=context)
        if server.ssl
        else smtplib.SMTP(server.host, server.port, timeout=timeout)
    ) as smtp:
        if server.starttls and not server.ssl:
            smtp.starttls(context=context)
        if server.user and server.password:
            smtp.login(server.user, server.password)
        refused = smtp.send_message(mime_msg, e_from, recipients)
    log.info("Sent an e-mail to %s.", ", ".join(each for each in recipients if each not in refused))
    if refused:
        log.warning("The SMTP server refused %s.", ", ".join(refused))


def get_email_address_list(addresses: Addresses) -> list[str]:
    return re.findall(r"[^,;\s][^,;]*(?<!\s)", addresses) if isinstance(addresses, str) else list(addresses)


def send_task_alert(context: Mapping[str, Any], error: BaseException | str, retrying: bool) -> None:
    """Mail the task's `email` addresses if it asks for that. Trouble is logged: it must not change the task's end."""
    task = context["task"]
    if not task.email or not (task.email_on_retry if retrying else task.email_on_failure):
        return
    try:
        send_email(task.email, *map(redact, _alert(context, error, retrying)))
    except Exception as trouble:
        log.error("The alert to %s was not sent: %s", ", ".join(get_email_address_list(task.email)), trouble)


def _alert(context: Mapping[str, Any], error: BaseException | str, retrying: bool) -> tuple[str, str]:
    ti = context["ti"]
    cause = redact(error if isinstance(error, str) else f"{type(error).__name__}: {error}")
    cause = html.escape(cause).replace("\n", "<br>")
    subject = f"{ti.dag_id}.{ti.task_id} {'will be retried' if retrying else 'failed'} in {ti.run_id}"
    body = (
        f"<p>Try {ti.try_number} of {ti.max_tries + 1} failed on {html.escape(ti.hostname or 'a worker')}.</p>"
        f'<p>{cause}</p><p><a href="{html.escape(ti.log_url)}">Log</a></p>'
    )

    def own(option: str) -> str | None:
        if not (path := conf.get("email", option, fallback=None)):
            return None
        names = {"exception": error, "exception_html": cause, "try_number": ti.try_number, "max_tries": ti.max_tries}
        return str(context["task"].render_template(Path(path).read_text(encoding="utf-8"), {**context, **names}))

    return own("subject_template") or subject, own("html_content_template") or body


def _server(conn_id: str) -> _Server:
    """The `[smtp]` options say where the server is, else the connection does. The connection's login comes first."""
    connection: Connection = ConnectionAccessor().get(conn_id, Connection())
    extra = connection.extra_dejson
    user = connection.login or conf.get("smtp", "smtp_user", fallback=None)
    password = connection.password or conf.get("smtp", "smtp_password", fallback=None)
    mask_secret(password)
    sender = extra.get("from_email") or conf.get("email", "from_email", None) or conf.get("smtp", "smtp_mail_from")
    if host := conf.get("smtp", "smtp_host", fallback=None):
        port = conf.getint("smtp", "smtp_port")
        ssl, starttls = conf.getboolean("smtp", "smtp_ssl"), conf.getboolean("smtp", "smtp_starttls")
    elif host := connection.host:
        port = connection.port or SMTPS_PORT
        ssl = port == SMTPS_PORT and not to_boolean(str(extra.get("disable_ssl")))
        starttls = not to_boolean(str(extra.get("disable_tls")))
    else:
        raise AirflowConfigException(
            f"No SMTP server is configured. Set AIRFLOW__SMTP__SMTP_HOST, or add the connection {conn_id}."
        )
    return _Server(host, port, ssl, starttls, user, password, sender)
