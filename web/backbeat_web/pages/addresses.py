"""The address of each thing that has a page. A run id may hold any printable character, a slash among them."""

from functools import lru_cache
from urllib.parse import quote, urlencode

from backbeat.rules.graph import UNMAPPED
from backbeat_web.slashes import DOT_SEGMENTS, name_in

DAG = "/dags/{dag_id}"
RUN = DAG + "/runs/{run_id}"
TASK = RUN + "/tasks/{task_id}"
MAPPED_TASK = TASK + "/mapped/{map_index}"


@lru_cache(maxsize=8192)
def segment(name: str) -> str:
    return DOT_SEGMENTS.get(name) or quote(name, safe=":")


def dag_url(dag_id: str) -> str:
    return f"/dags/{segment(dag_id)}"


def run_url(dag_id: str, run_id: str) -> str:
    return f"/dags/{segment(dag_id)}/runs/{segment(run_id)}"


def task_url(dag_id: str, run_id: str, task_id: str, map_index: int = UNMAPPED) -> str:
    mapped = "" if map_index == UNMAPPED else f"/mapped/{map_index}"
    return f"{run_url(dag_id, run_id)}/tasks/{segment(task_id)}{mapped}"


def with_query(path: str, **parameters: object) -> str:
    """Those that are None or empty are left out."""
    query = urlencode({name: value for name, value in parameters.items() if value not in (None, "")}, doseq=True)
    return f"{path}?{query}" if query else path


def dag_of(path: str) -> str | None:
    """The DAG that the page at this encoded path is about."""
    match path.split("/"):
        case ["", "dags", dag_id, *_]:
            return name_in(dag_id)
    return None


def run_of(path: str) -> str | None:
    """The run that the page at this encoded path is about."""
    match path.split("/"):
        case ["", "dags", _, "runs", run_id, *_]:
            return name_in(run_id)
    return None


def own_path(address: str) -> str:
    """The address if it is on this server, and else the home page's."""
    is_ours = address.startswith("/") and address[1:2] not in ("/", "\\") and address.isprintable()
    return address if is_ours else "/"
