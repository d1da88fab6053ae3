"""Assets: who updates them, who waits for them, and their latest events."""

from fastapi import APIRouter, Response

from backbeat_web.pages.rendering import PageNumber, Visit

PAGE_SIZE = 50
EVENTS = 25

router = APIRouter()


@router.get("/assets")
def assets(visit: Visit, q: str = "", key: str = "", page: PageNumber = 1) -> Response:
    overview = visit.client.overview
    found = [asset for asset in overview.assets() if q.lower() in f"{asset.name} {asset.uri or ''}".lower()]
    return visit.live_page(
        "admin/assets.html",
        assets=found[(page - 1) * PAGE_SIZE : page * PAGE_SIZE],
        events=overview.asset_events(key, EVENTS),
        key=key,
        q=q,
        page=page,
        has_more=len(found) > page * PAGE_SIZE,
    )
