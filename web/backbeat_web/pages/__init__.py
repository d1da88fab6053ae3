"""The pages: HTML made on the server, which small scripts keep current."""

from fastapi import APIRouter

from backbeat_web.pages import (
    assets,
    backfills,
    dags,
    durations,
    edits,
    graph,
    grid,
    home,
    live,
    login,
    pools,
    runs,
    tasks,
    timeline,
    trigger,
    users,
    vault,
)
from backbeat_web.pages.files import static
from backbeat_web.pages.rendering import error_page

__all__ = ["error_page", "router", "static"]

router = APIRouter()
for subject in (
    *(home, login, live),
    *(dags, grid, graph, timeline, runs, durations, backfills, trigger, tasks, edits),
    *(assets, pools, vault, users),
):
    router.include_router(subject.router)
