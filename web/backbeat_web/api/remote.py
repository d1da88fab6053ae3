"""The web server's side of `Client(url=..., token=...)`."""

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from backbeat.client import Client, wire
from backbeat.client.operations import OPERATIONS
from backbeat.errors import NotFoundError
from backbeat_web.api.callers import Caller

router = APIRouter(include_in_schema=False)


@router.post(wire.PATH + "/{name}")
async def call(name: str, request: Request, client: Caller) -> Response:
    return Response(await run_in_threadpool(_call, client, name, await request.body()), media_type="application/json")


def _call(client: Client, name: str, body: bytes) -> bytes:
    if name not in OPERATIONS:
        raise NotFoundError(f"This web server has no operation {name!r}. Use a client of the same release.")
    notices: list[str] = []
    result = client.telling(notices.append).perform(name, wire.decode_arguments(OPERATIONS[name][1], body))
    return wire.encode_result(result, notices)
