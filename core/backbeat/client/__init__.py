"""The public Python API, and the operations that the CLI and the web server are made of."""

from backbeat.client.client import Client
from backbeat.client.run import Run

__all__ = ["Client", "Run"]
