"""Kerberos principals and tickets, for the Hive and Spark providers."""

import re
import socket
import subprocess

from backbeat.authoring.configuration import conf

_THIS_HOST = "_HOST"


def get_components(principal: str | None) -> list[str] | None:
    """The parts of `service/host@REALM`."""
    return re.split("[/@]", principal) if principal else None


def replace_hostname_pattern(components: list[str], host: str | None = None) -> str:
    service, _, realm = components
    return f"{service}/{get_fqdn(host).lower()}@{realm}"


def get_fqdn(hostname_or_ip: str | None = None) -> str:
    return socket.getfqdn(hostname_or_ip or "")


def principal_from_username(username: str, realm: str | None) -> str:
    return f"{username}@{realm}" if realm and "@" not in username else username


def get_kerberos_principal(principal: str | None) -> str:
    return principal or str(conf.get("kerberos", "principal")).replace(_THIS_HOST, get_fqdn())


def renew_from_kt(principal: str | None, keytab: str, exit_on_fail: bool = True) -> int:
    """Get a new ticket with `kinit`, and return its exit status."""
    program, cache = conf.get("kerberos", "kinit_path"), conf.get("kerberos", "ccache")
    command = [program, "-k", "-t", keytab, "-c", cache, "--", get_kerberos_principal(principal)]
    return subprocess.run(command, check=exit_on_fail).returncode
