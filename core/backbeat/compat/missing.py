"""The errors for an `airflow.*` name that cannot be had."""

from backbeat.compat.table import REMEDIES
from backbeat.providers.catalog import install_command


def remedy_for(dotted_name: str) -> str:
    return next((REMEDIES[part] for part in dotted_name.split(".") if part in REMEDIES), "")


class MissingAirflowName(ModuleNotFoundError):
    def __init__(self, dotted_name: str, message: str = "") -> None:
        # `name` stays unset. Were it set, `from airflow.x import Y` would replace this message with Python's own.
        super().__init__(message or f"Backbeat does not have {dotted_name}. {remedy_for(dotted_name)}".rstrip())
        self.dotted_name = dotted_name


class MissingProvider(MissingAirflowName):
    def __init__(self, dotted_name: str, provider: str) -> None:
        super().__init__(dotted_name, f"The provider {provider} is not installed. Run `{install_command([provider])}`.")
        self.provider = provider
