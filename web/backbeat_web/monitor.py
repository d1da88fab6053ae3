"""The health of an installation, in the shape of Airflow 3's, and its metrics."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from backbeat.engine.broker import Broker
from backbeat.errors import SchemaError, UnavailableError
from backbeat.store import services
from backbeat.store.database import Database
from backbeat.store.migrate import require_current
from backbeat.store.services import ServiceKind, ServiceRecord
from backbeat_web.site import site_of

Report = dict[str, str | None]

# Airflow's components, and the service that does the job of each here.
COMPONENTS: dict[str, ServiceKind] = {"scheduler": "scheduler", "triggerer": "worker", "dag_processor": "scheduler"}

PATHS = HEALTH, AIRFLOW2_HEALTH, METRICS = "/api/v2/monitor/health", "/health", "/metrics"

_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]

router = APIRouter(tags=["Monitor"])


@router.get(METRICS, include_in_schema=False)
def get_metrics(request: Request, bearer: _Bearer) -> Response:
    # A server that nobody scrapes need not hold Prometheus's library.
    from backbeat_web import metrics

    return metrics.scrape(request, bearer.credentials if bearer else None)


@router.get(HEALTH)
@router.get(AIRFLOW2_HEALTH, include_in_schema=False)
def get_health(request: Request) -> dict[str, Report]:
    """It needs no login. As in Airflow, the HTTP status is 200 whatever the body says. `broker` is an addition."""
    engine = site_of(request).installation.engine
    live = _live_services(engine.database)
    report = {"metadatabase": _status(live is not None), "broker": _status(_answers(engine.broker))}
    for name, kind in COMPONENTS.items():
        beat = _latest_heartbeat(live or [], kind)
        report[name] = _status(beat is not None) | {f"latest_{name}_heartbeat": beat.isoformat() if beat else None}
    return report


def _status(healthy: bool) -> Report:
    return {"status": "healthy" if healthy else "unhealthy"}


def _live_services(database: Database) -> list[ServiceRecord] | None:
    """None if the database cannot be used."""
    try:
        require_current(database)
        with database.session() as session:
            return session.all(services.LIVE)
    except (UnavailableError, SchemaError):
        return None


def _latest_heartbeat(live: list[ServiceRecord], kind: ServiceKind) -> datetime | None:
    return max((service.heartbeat_at for service in live if service.kind == kind and not service.scope), default=None)


def _answers(broker: Broker) -> bool:
    try:
        broker.ping()
    except UnavailableError:
        return False
    return True
