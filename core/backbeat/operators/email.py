"""Airflow 2's own `EmailOperator`, which sends as alerts do. The smtp provider's reads only a Connection."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Unpack

from backbeat.authoring.arguments import OperatorArguments
from backbeat.authoring.context import Context
from backbeat.authoring.email import Addresses, send_email
from backbeat.authoring.operator import BaseOperator


class EmailOperator(BaseOperator):
    template_fields: Collection[str] = ("to", "subject", "html_content", "files")
    template_ext: Sequence[str] = (".html",)

    def __init__(
        self,
        *,
        to: Addresses,
        subject: str,
        html_content: str,
        files: Iterable[str] | None = None,
        cc: Addresses | None = None,
        bcc: Addresses | None = None,
        from_email: str | None = None,
        mime_subtype: str = "mixed",
        mime_charset: str = "utf-8",
        conn_id: str | None = None,
        custom_headers: Mapping[str, Any] | None = None,
        **kwargs: Unpack[OperatorArguments],
    ) -> None:
        super().__init__(**kwargs)
        self.to = to
        self.subject = subject
        self.html_content = html_content
        self.files = files or []
        self.cc = cc
        self.bcc = bcc
        self.from_email = from_email
        self.mime_subtype = mime_subtype
        self.mime_charset = mime_charset
        self.conn_id = conn_id
        self.custom_headers = custom_headers

    def execute(self, context: Context) -> None:
        options = ("files", "cc", "bcc", "from_email", "mime_subtype", "mime_charset", "conn_id", "custom_headers")
        send_email(self.to, self.subject, self.html_content, **{name: getattr(self, name) for name in options})
