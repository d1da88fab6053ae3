"""The private Postgres and Redis of a home, and the services that one command starts for itself."""

from backbeat.embedded.servers import Servers, open_servers
from backbeat.embedded.services import private_services

__all__ = ["Servers", "open_servers", "private_services"]
