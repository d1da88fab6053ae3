"""Trying DAGs with no set-up: `dag.test()`, `DagBag`, a DAG file run as a script, and the pytest plugin."""
