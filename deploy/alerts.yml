# Example alert rules for Prometheus. They expect a scrape job named "backbeat"; see docs/monitoring.md.
groups:
  - name: backbeat
    rules:
      - alert: BackbeatUnreachable
        expr: max(up{job="backbeat"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Postgres or the web server is down, or the token has expired. No other alert can fire meanwhile.

      - alert: BackbeatBrokerDown
        expr: backbeat_broker_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Redis does not answer, so no task starts.

      - alert: BackbeatServiceMissing
        expr: backbeat_services == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No {{ $labels.service }} has a recent heartbeat.

      - alert: BackbeatScheduleLate
        expr: backbeat_schedule_lag_seconds > 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A run is due and has room, and no scheduler makes it.

      - alert: BackbeatQueueUnserved
        expr: backbeat_queue_length > 0 and backbeat_queue_slots == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Tasks wait on the queue {{ $labels.queue }}, which no worker serves.

      - alert: BackbeatQueueSlow
        expr: backbeat_queue_age_seconds > 600 and backbeat_queue_slots > 0
        labels: {severity: warning}
        annotations:
          summary: A task has waited over ten minutes on the queue {{ $labels.queue }}. Add workers.

      - alert: BackbeatPoolFull
        expr: backbeat_pool_occupied_slots >= backbeat_pool_slots and backbeat_pool_slots > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The pool {{ $labels.pool }} has been full for an hour.

      - alert: BackbeatRunFailed
        expr: backbeat_recently_failed_runs > 0
        labels: {severity: warning}
        annotations:
          summary: A run of {{ $labels.dag_id }} has failed within the last hour.

      - alert: BackbeatImportErrors
        expr: backbeat_import_errors > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: DAG files fail to load. See `backbeat dags list-import-errors`.
