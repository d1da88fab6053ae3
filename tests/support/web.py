"""A web server on a cluster, with a user for each role."""

import httpx

from backbeat.ports import is_listening
from tests.support.network import free_port
from tests.support.wait import PATIENCE, until

ROLES = ("Admin", "Op", "User", "Viewer")


class Web:
    """Each user is named after a role, in lower case, and has the password `PASSWORD`."""

    PASSWORD = "correct horse ✓"

    def __init__(self, cluster):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.program = cluster.start_cli("webserver", "--port", self.port)
        self.tokens = {}
        for role in ROLES:
            cluster.client.accounts.create_user(role.lower(), self.PASSWORD, role)
            self.tokens[role] = cluster.client.accounts.create_token("tests", role.lower()).secret
        until(lambda: is_listening(self.port) or not self.program.alive)
        assert self.program.alive, self.program.log
        # It listens long before it serves.
        with self.http() as http:
            http.get("/api/v2/version")

    def http(self, role=None, prefix="", **options):
        """An HTTP client that sends the token of that role's user."""
        headers = {"Authorization": f"Bearer {self.tokens[role]}"} if role else {}
        return httpx.Client(base_url=self.url + prefix, headers=headers, timeout=PATIENCE, trust_env=False, **options)
