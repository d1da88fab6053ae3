"""The beat loop: parse DAG files, create due runs, wake sleeping tasks, repair."""
