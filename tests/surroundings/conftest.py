import email
import email.policy
import socket
import textwrap

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.cluster import Cluster

VAULT = """
    from airflow.secrets import BaseSecretsBackend

    class Vault(BaseSecretsBackend):
        def __init__(self, shelf):
            self.shelf = shelf

        def get_variable(self, key):
            return f"from {self.shelf}" if key == "in_vault_too" else None

        def get_conn_value(self, conn_id):
            return "ssh://root:vault-pass@bastion" if conn_id == "bastion" else None
"""

MACROS = """
    from airflow.plugins_manager import AirflowPlugin

    def shout(text):
        return text.upper()

    class Words(AirflowPlugin):
        name = "words"
        macros = [shout]
"""


class Mailbox:
    """What a real SMTP server on loopback, which insists on a login, has received."""

    def __init__(self):
        self.envelopes = []
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    def to(self, address):
        mine = (envelope for envelope in self.envelopes if address in envelope.rcpt_tos)
        return [email.message_from_bytes(envelope.content, policy=email.policy.default) for envelope in mine]

    async def handle_DATA(self, server, session, envelope):
        if not session.authenticated:
            return "530 Log in first"
        self.envelopes.append(envelope)
        return "250 OK"


def check_login(server, session, envelope, mechanism, login):
    return AuthResult(success=(login.login, login.password) == (b"mailer", b"mail-pass"), handled=False)


@pytest.fixture(scope="package")
def mailbox():
    box = Mailbox()
    server = Controller(box, "127.0.0.1", box.port, authenticator=check_login, auth_require_tls=False)
    server.start()
    yield box
    server.stop()


@pytest.fixture(scope="package")
def configured(tmp_path_factory, mailbox):
    """A cluster set up as a team's would be: SMTP, a secrets backend, plugins, and secrets in the environment."""
    home = tmp_path_factory.mktemp("configured")
    (home / "plugins").mkdir()
    (home / "plugins/vault.py").write_text(textwrap.dedent(VAULT))
    (home / "plugins/macros.py").write_text(textwrap.dedent(MACROS))
    env = {
        "AIRFLOW__SMTP__SMTP_HOST": "127.0.0.1",
        "AIRFLOW__SMTP__SMTP_PORT": mailbox.port,
        "AIRFLOW__SMTP__SMTP_STARTTLS": False,
        "AIRFLOW__SMTP__SMTP_MAIL_FROM": "backbeat@example.com",
        "AIRFLOW_CONN_SMTP_DEFAULT": "smtp://mailer:mail-pass@",
        "AIRFLOW__SECRETS__BACKEND": "vault.Vault",
        "AIRFLOW__SECRETS__BACKEND_KWARGS": '{"shelf": "the vault"}',
        "AIRFLOW_VAR_IN_VAULT_TOO": "from the environment",
        "AIRFLOW_VAR_REGIONS": '{"first": "north"}',
        "AIRFLOW_VAR_API_TOKEN": "token-12345",
        "AIRFLOW_CONN_SHOP": "postgres://reader:p%40ss-word@db:5432/shop?sslmode=require",
        "AIRFLOW_CONN_API": '{"conn_type": "http", "port": "80", "extra": {"api_key": "key-67890"}}',
    }
    with Cluster(home, env=env, concurrency=2) as cluster:
        yield cluster
