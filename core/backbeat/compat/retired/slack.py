"""Slack's hooks and operators once took their token as an argument. Today's read it only from a Connection."""

import copy
from functools import cached_property
from typing import Any

from backbeat.authoring.connection import Connection

_MESSAGE_PARTS = ("attachments", "blocks", "channel", "username", "icon_emoji", "icon_url", "link_names")


def _with_token(hook: Any, token: str | None) -> Any:
    """Have the hook find the token as its Connection's password. It then needs no Connection at all."""

    def get_connection(conn_id: str | None) -> Connection:
        connection = copy.copy(Connection.get(conn_id)) if conn_id else Connection()
        connection.set_password(token)
        return connection

    if token:
        hook.get_connection = get_connection
    return hook


def api_hook(today: Any) -> type:
    class SlackHook(today):
        def __init__(self, *, token: str | None = None, **kwargs: Any) -> None:
            super().__init__(**({"slack_conn_id": None} if token else {}) | kwargs)
            _with_token(self, token)

    return SlackHook


def webhook_hook(today: Any) -> type:
    class SlackWebhookHook(today):
        def __init__(self, *, webhook_token: str | None = None, message: str = "", **kwargs: Any) -> None:
            self._message = {"text": message} | {name: kwargs.pop(name, None) for name in _MESSAGE_PARTS}
            super().__init__(**({"slack_webhook_conn_id": None} if webhook_token else {}) | kwargs)
            _with_token(self, webhook_token)

        def execute(self) -> None:
            """Send the message that the hook was made with."""
            self.send(**self._message)

    return SlackWebhookHook


def api_operator(today: Any) -> type:
    class SlackAPIPostOperator(today):
        def __init__(self, *, token: str | None = None, **kwargs: Any) -> None:
            super().__init__(**({"slack_conn_id": None} if token else {}) | kwargs)
            self.token = token

        @cached_property
        def hook(self) -> Any:
            return _with_token(super().hook, self.token)

    return SlackAPIPostOperator


def webhook_operator(today: Any) -> type:
    class SlackWebhookOperator(today):
        def __init__(self, *, webhook_token: str | None = None, **kwargs: Any) -> None:
            super().__init__(**({"slack_webhook_conn_id": None} if webhook_token else {}) | kwargs)
            self.webhook_token = webhook_token

        def render_template_fields(self, context: Any, jinja_env: Any = None) -> None:
            # Not one of the template fields, because those are stored and shown.
            self.webhook_token = self.render_template(self.webhook_token, context, jinja_env)
            super().render_template_fields(context, jinja_env)

        @cached_property
        def hook(self) -> Any:
            return _with_token(super().hook, self.webhook_token)

    return SlackWebhookOperator
