"""The processes that run user code, and their supervision.

A lean root server forks servers that keep a DAG file's packages imported; those fork servers that keep a slow file
evaluated for one run; and any of them forks the process of one try, ahead of need.

`server`, `jobs`, `remote`, `evaluation` and `modules` run in those processes; `process`, `packages` and `launcher` in
their supervisor.
"""
