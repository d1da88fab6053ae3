"""Postgres: the tables, their migrations, and the SQL, one module a subject."""
