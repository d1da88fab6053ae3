"""The figures behind /metrics. Every role may see them."""

from msgspec import Struct

from backbeat.client.operations import Operations
from backbeat.client.overview import Health, Overview
from backbeat.store import gauges, pools, tallies
from backbeat.store.gauges import DagGauges, Gauges
from backbeat.store.pools import PoolRecord


class Readings(Struct, frozen=True):
    health: Health
    gauges: Gauges
    dags: list[DagGauges]
    pools: list[PoolRecord]
    totals: list[tallies.Total]


class Metrics(Operations):
    def read(self) -> Readings:
        health = Overview(self._link).health()
        with self._session() as session:
            return Readings(
                health=health,
                gauges=session.one(gauges.ALL),
                dags=session.all(gauges.OF_DAGS),
                pools=session.all(pools.ALL, scope=""),
                totals=session.all(tallies.ALL),
            )
