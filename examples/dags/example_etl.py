"""A daily ETL: read each shop's orders at the same time, total them, and write a report.

backbeat dags backfill example_etl -s 2024-01-01 -e 2024-01-31
"""

import random
import time
from datetime import datetime, timedelta

from backbeat import dag, task


@dag(
    schedule="@daily",
    start_date=datetime(2024, 1, 1),
    catchup=False,
    max_active_runs=4,
    default_args={"retries": 2, "retry_delay": timedelta(seconds=5)},
    description="Totals a day's orders over all shops",
    tags=["example"],
)
def example_etl():
    @task
    def list_shops():
        return ["lisbon", "oslo", "quito"]

    @task
    def extract(shop, ds=None):
        """Stands in for a slow source. Orders are made up from the date, so a second run finds the same ones."""
        time.sleep(0.1)
        source = random.Random(f"{shop} {ds}")
        return [source.randint(200, 9000) for _ in range(source.randint(20, 60))]

    @task
    def transform(orders_by_shop):
        orders = [cents for shop in orders_by_shop for cents in shop]
        return {"orders": len(orders), "cents": sum(orders)}

    @task
    def load(totals, ds=None):
        report = f"{ds}: {totals['orders']} orders, {totals['cents'] / 100:,.2f} in revenue"
        print(report)
        return report

    load(transform(extract.expand(shop=list_shops())))


example_etl()
