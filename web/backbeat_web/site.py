"""The web server's hold on the installation. It connects when first asked, so it starts while the database is away."""

import logging

from fastapi.requests import HTTPConnection

from backbeat.client import Client
from backbeat.client.folder import Folder
from backbeat.client.logins import Logins
from backbeat.client.operations import Direct
from backbeat.engine.engine import require_dag
from backbeat.errors import InvalidInputError, UnavailableError
from backbeat.installation import Installation
from backbeat.rules.access import Actor
from backbeat.store.dags import DagRow

log = logging.getLogger("backbeat")


class StoredFolder(Folder):
    """The DAGs as the schedulers have stored them. Parsing would run users' code."""

    def dag(self, dag_id: str) -> DagRow:
        with self._session() as session:
            return require_dag(session, dag_id)

    def sync(self) -> None:
        self._ask_schedulers()

    def sync_unless_scheduled(self) -> None:
        pass


class Site:
    def __init__(self, installation: Installation) -> None:
        self.installation = installation
        self._folder = StoredFolder(installation)
        self._logins = Logins(installation.engine.database)
        self._checked = False

    @property
    def logins(self) -> Logins:
        """Every request comes through here first, so none meets another release's schema or another key."""
        if not self._checked:
            try:
                self.installation.engine.check()
            except InvalidInputError as error:
                raise UnavailableError(str(error)) from None
            self._checked = True
        return self._logins

    def client(self, actor: Actor) -> Client:
        return Client.over(Direct(self.installation, self._folder, self._logins, actor, log.debug))


def site_of(request: HTTPConnection) -> Site:
    site: Site = request.app.state.site
    return site
