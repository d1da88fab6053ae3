"""Run these with `pytest`. Backbeat's fixture `run_dag` brings a scheduler, a worker and servers of its own."""

from pathlib import Path

from backbeat import DagBag

DAGS = Path(__file__).parents[1] / "dags"


def test_every_file_loads():
    assert DagBag(DAGS).import_errors == {}


def test_the_report_totals_the_days_orders(run_dag):
    run = run_dag(DAGS / "daily_totals.py", logical_date="2024-01-05")

    assert run.state == "success"
    assert run.xcoms("report") == {"return_value": {"day": "2024-01-05", "cents": 1050}}
