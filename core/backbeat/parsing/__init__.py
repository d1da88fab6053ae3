"""Finding DAG files, and loading each in a child process under a time limit."""
