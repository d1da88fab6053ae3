"""The HTTP sensor that always deferred."""

from typing import Any

from airflow.providers.http.sensors.http import HttpSensor


class HttpSensorAsync(HttpSensor):
    def __init__(self, *, deferrable: bool = True, **kwargs: Any) -> None:
        super().__init__(deferrable=deferrable, **kwargs)
