"""What DAG files are written with. `compat.table` says which of it stands at which of Airflow's import paths.

DAGs             dag, airflow_dag, dialects, scopes, groups, edges, setups, ordering, ids, params
Tasks            node, operator, sensor, trigger, arguments, calling, timeouts
Decorators       factories, task_decorator, group_decorator, dag_decorator
Mapping          mapping, expansion, xcom_arg, references, sequences
Templates        templates, jinja, macros, context, context_variables
Schedules        timetables, schedules, assets
Dates            timezone, moments, dates, weekday
Runs             task_instance, dag_run, dag_model, dag_history, run_questions, xcoms, asset_events, no_database
Secrets          variable, connection, hook, secrets, masking, configuration
Alerts and logs  notifier, email, logs
Extensions       plugins, providers
The outside      runtime, the only way there
"""
