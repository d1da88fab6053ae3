"""`conf`, from which DAGs and providers read Airflow's settings.

An option comes from the setting that stands for it, else from Airflow's variables and file, else from the few
defaults below.
"""

import json
import os
from collections.abc import Callable
from typing import Any

from backbeat.airflow_config import AirflowConfig, Sections, as_boolean, variable_for
from backbeat.authoring.exceptions import AirflowConfigException
from backbeat.authoring.helpers import import_string
from backbeat.authoring.scopes import current_settings
from backbeat.settings import AIRFLOW_OPTIONS, PRIVATE

_REQUIRED: Any = object()
_WEB_ADDRESS = "http://localhost:8080"


class AirflowConfigParser:
    """Getters take Airflow's other keywords, such as `suppress_warnings`, which change no result."""

    def __init__(self) -> None:
        self._assigned: Sections = {}

    def get(self, section: str, key: str, fallback: Any = _REQUIRED, **_: Any) -> Any:
        return self._read(section, key, fallback, str, "text")

    get_mandatory_value = get

    def getint(self, section: str, key: str, fallback: Any = _REQUIRED, **_: Any) -> Any:
        return self._read(section, key, fallback, int, "a whole number")

    def getfloat(self, section: str, key: str, fallback: Any = _REQUIRED, **_: Any) -> Any:
        return self._read(section, key, fallback, float, "a number")

    def getboolean(self, section: str, key: str, fallback: Any = _REQUIRED, **_: Any) -> bool:
        text = str(self.get(section, key, fallback))
        return bool(_convert(section, key, text, as_boolean, "True or False"))

    def getjson(self, section: str, key: str, fallback: Any = None, **_: Any) -> Any:
        return self._read(section, key, fallback, lambda text: json.loads(text) if text else fallback, "JSON")

    def getlist(self, section: str, key: str, delimiter: str = ",", fallback: Any = _REQUIRED, **_: Any) -> Any:
        return self._read(section, key, fallback, lambda text: [each.strip() for each in text.split(delimiter)], "text")

    def getimport(self, section: str, key: str, fallback: Any = _REQUIRED, **_: Any) -> Any:
        path = self.get(section, key, fallback)
        return _convert(section, key, path, import_string, "a name that can be imported") if path else None

    def has_option(self, section: str, option: str) -> bool:
        return self._find(section, option) is not None

    def has_section(self, section: str) -> bool:
        return self.getsection(section) is not None

    def getsection(self, section: str) -> dict[str, str] | None:
        return self.as_dict().get(section.lower())

    def __getitem__(self, section: str) -> dict[str, str]:
        return self.as_dict()[section.lower()]

    def as_dict(self, **_: Any) -> Sections:
        known = [(section, key) for each in (_defaults(), self._assigned) for section in each for key in each[section]]
        merged: Sections = {}
        for section, key in (*known, *AIRFLOW_OPTIONS, *AirflowConfig().options()):
            if (text := self._find(section, key)) is not None:
                merged.setdefault(section, {})[key] = text
        return merged

    def set(self, section: str, option: str, value: str) -> None:
        """Holds for this process only."""
        self._assigned.setdefault(section.lower(), {})[option.lower()] = value

    def _read(self, section: str, key: str, fallback: Any, convert: Callable[[str], Any], kind: str) -> Any:
        if (text := self._find(section, key)) is not None:
            return _convert(section, key, text, convert, kind)
        if fallback is _REQUIRED:
            raise AirflowConfigException(f"The option [{section}] {key} is not set. Set {variable_for(section, key)}.")
        return fallback

    def _find(self, section: str, key: str) -> str | None:
        section, key = section.lower(), key.lower()
        if key in self._assigned.get(section, {}) and variable_for(section, key) not in os.environ:
            return self._assigned[section][key]
        for source in (_from_settings, _from_airflow):
            if (text := source(section, key)) is not None:
                return text
        return _defaults().get(section, {}).get(key)


def _convert(section: str, key: str, text: str, convert: Callable[[str], Any], kind: str) -> Any:
    try:
        return convert(text)
    except (ValueError, ImportError) as error:
        raise AirflowConfigException(f"The option [{section}] {key} must be {kind}.") from error


def _from_settings(section: str, key: str) -> str | None:
    """Read the setting that stands for the option, so that DAGs see the value that is in force."""
    name = AIRFLOW_OPTIONS.get((section, key))
    value = getattr(current_settings(), name) if name else None
    return None if value is None else str(value)


def _from_airflow(section: str, key: str) -> str | None:
    given = None if AIRFLOW_OPTIONS.get((section, key)) in PRIVATE else AirflowConfig().find(section, key)
    return given.text if given else None


def _defaults() -> Sections:
    settings = current_settings()
    return {
        "core": {"executor": "CeleryExecutor", "unit_test_mode": "False", "security": ""},
        "logging": {"base_log_folder": str(settings.home / "logs"), "logging_level": "INFO"},
        "operators": {"default_deferrable": "False", "default_owner": "airflow", "default_queue": "default"},
        "sensors": {"default_timeout": "604800"},
        "api": {"base_url": _WEB_ADDRESS},
        "webserver": {"base_url": _WEB_ADDRESS},
        "email": {"email_conn_id": "smtp_default", "ssl_context": "default"},
        "hive": {"default_hive_mapred_queue": ""},
        "kerberos": {"ccache": "/tmp/airflow_krb5_ccache", "principal": "airflow", "kinit_path": "kinit"},
        "kubernetes_executor": {
            "namespace": "default",
            "worker_container_repository": "",
            "worker_container_tag": "",
            "enable_tcp_keepalive": "True",
            "tcp_keep_idle": "120",
            "tcp_keep_intvl": "30",
            "tcp_keep_cnt": "6",
            "verify_ssl": "True",
            "ssl_ca_cert": "",
        },
        "smtp": {
            "smtp_port": "25",
            "smtp_starttls": "True",
            "smtp_ssl": "False",
            "smtp_timeout": "30",
            "smtp_mail_from": "airflow@example.com",
        },
    }


conf = AirflowConfigParser()
