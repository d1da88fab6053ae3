PYTHON ?= python3
BIN := .venv/bin
PROVIDERS := core/backbeat/providers
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
# The examples and the starter project are copied into .venv; all other code is used in place.
SOURCES := pyproject.toml constraints.txt compose.yml deploy/make-secrets $(wildcard examples/dags/*.py examples/starter/*/*.py)
# Tests start hundreds of processes, each of which would otherwise compile what it imports.
unexport PYTHONDONTWRITEBYTECODE
JOBS ?= 3
SEED ?= $(shell date +%s)
RUNS ?= 10000
FAULTS ?= 200

.PHONY: chaos demo test test-full lint docs pins bench bench-sizing bench-web bench-wide

## Backfill an example over a month, on a private Postgres and Redis.
demo: .venv/.runtime
	@examples/demo

test: .venv/.dev
	$(BIN)/pytest -m "not full" --numprocesses $(JOBS) --dist loadfile

## The tests that need a browser, root, a big download or minutes.
test-full: .venv/.dev
	$(BIN)/pytest -m full

## Random DAGs under random faults, then the recovery times. `make chaos SEED=n` replays; RUNS and FAULTS resize.
chaos: .venv/.dev
	CHAOS_SEED=$(SEED) CHAOS_RUNS=$(RUNS) CHAOS_FAULTS=$(FAULTS) $(BIN)/pytest tests/chaos -k prints_a_result

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

## Write the reference pages again from the code.
docs: .venv/.dev
	$(BIN)/python docs/generate.py

## Pin what pyproject.toml newly asks for. `make pins UPGRADE=--upgrade` moves every pin to the latest release.
pins: | $(BIN)/python
	$(INSTALL) uv
	$(BIN)/uv pip compile pyproject.toml --quiet --extra dev --universal --python-version 3.11 $(UPGRADE) \
		--no-annotate --custom-compile-command "make pins" --output-file constraints.txt
	$(BIN)/uv pip compile $(PROVIDERS)/tested.in --quiet --universal --python-version 3.11 $(UPGRADE) \
		--excludes $(PROVIDERS)/airflow.in --constraint constraints.txt \
		--no-annotate --custom-compile-command "make pins" --output-file $(PROVIDERS)/tested.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Backbeat needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/.runtime: $(SOURCES) | $(BIN)/python
	$(INSTALL) --editable .
	@$(BIN)/python -m compileall -q core scheduler workers web
	@touch $@

.venv/.dev: $(SOURCES) | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/.runtime

## Backbeat beside its peers, whose venvs are built with uv. Needs Linux, Postgres and Redis, and an idle machine.
bench: .venv/.dev
	$(BIN)/python tests/benchmarks/compare.py $(OPTIONS)

## Backbeat by itself, on many shapes and sizes.
bench-wide: .venv/.dev
	$(BIN)/python tests/benchmarks/wide.py $(OPTIONS)

## What a task and a worker cost Postgres and Redis: the tables of docs/sizing.md.
bench-sizing: .venv/.dev
	@$(BIN)/python tests/benchmarks/sizing.py $(OPTIONS)

## The pages and the REST API: on a big installation, in Chromium, and beside busy workers.
bench-web: .venv/.dev
	@$(BIN)/python -m tests.benchmarks.pages $(OPTIONS)
