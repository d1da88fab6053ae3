"""What happens inside a process that runs user code: loading a DAG file, running one try, running callbacks."""
