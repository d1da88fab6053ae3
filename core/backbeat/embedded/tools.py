"""Running Postgres's client programs, such as psql, on a database."""

import os
import subprocess
from pathlib import Path
from typing import Any

from psycopg2.extensions import make_dsn

from backbeat.store.database import Database


def start_tool(program: Path, database: Database, *arguments: str, **options: Any) -> subprocess.Popen[bytes]:
    """`options` are Popen's. Other users can read a command line, so no password goes on it."""
    # They change their session's settings, which a pooler would hand on to other clients.
    _, parameters = database.engine.dialect.create_connect_args(database.direct.url)
    public = {name: value for name, value in parameters.items() if name not in ("password", "sslpassword")}
    environment = os.environ | ({"PGPASSWORD": parameters["password"]} if "password" in parameters else {})
    return subprocess.Popen([program, f"--dbname={make_dsn(**public)}", *arguments], env=environment, **options)
