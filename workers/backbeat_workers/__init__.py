"""The Celery worker. Its threads only supervise: user code runs in the processes of `backbeat.forks`."""
