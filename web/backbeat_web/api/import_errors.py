"""DAG files that do not load."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel

from backbeat.client import Client
from backbeat.store.paging import Page, Paging
from backbeat_web.api.callers import Caller
from backbeat_web.api.lists import Listed, equal, matching, only, select
from backbeat_web.api.shapes import BUNDLE, Id, id_of

router = APIRouter(prefix="/importErrors", tags=["Import errors"])

LIST = Listed(
    "ImportError",
    {**matching(filename="filename"), "filename": equal("filename"), "bundle_name": equal("bundle_name")},
    "import_error_id timestamp filename",
    id="import_error_id",
)


class BrokenFile(BaseModel):
    import_error_id: int
    timestamp: datetime
    filename: str
    stack_trace: str
    bundle_name: str = BUNDLE


class BrokenFiles(BaseModel):
    import_errors: list[BrokenFile]
    total_entries: int


@router.get("")
def get_import_errors(client: Caller, paging: Annotated[Paging, LIST.from_query()]) -> BrokenFiles:
    page = _page(client, paging)
    return BrokenFiles(import_errors=page.items, total_entries=page.total)


@router.get("/{import_error_id}")
def get_import_error(client: Caller, import_error_id: Id) -> BrokenFile:
    what = f"import error {import_error_id}"
    return only(lambda paging: _page(client, paging), what, import_error_id=import_error_id)


def _page(client: Client, paging: Paging) -> Page[BrokenFile]:
    files = (
        BrokenFile(
            import_error_id=id_of(each.filepath),
            timestamp=each.parsed_at,
            filename=each.filepath,
            stack_trace=each.error,
        )
        for each in client.import_errors()
    )
    return select(files, paging)
