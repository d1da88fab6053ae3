"""Each day, fetch the orders and report their total. Replace it with a DAG of your own."""

from datetime import datetime, timedelta

from backbeat import dag, task


@dag(
    schedule="@daily",
    start_date=datetime(2024, 1, 1),
    catchup=False,
    default_args={"retries": 2, "retry_delay": timedelta(seconds=10)},
)
def daily_totals():
    @task
    def fetch_orders():
        return [{"item": "tea", "cents": 450}, {"item": "cake", "cents": 600}]

    @task
    def report(orders, ds=None):
        cents = sum(order["cents"] for order in orders)
        print(f"{ds}: {len(orders)} orders, {cents / 100:.2f} in all")
        return {"day": ds, "cents": cents}

    report(fetch_orders())


daily_totals()
