"""Apache's provider packages: which ones are tested, which are here, and installing them without Airflow."""
