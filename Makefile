PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
OLDEST := $(VENV)/oldest

.PHONY: demo test test-all test-oldest lint docs benchmarks

demo: $(VENV)/.demo
	$(BIN)/python examples/demo.py

test: $(VENV)/.dev
	$(BIN)/pytest -n auto --maxprocesses 4 -m "not slow"

test-all: test
	$(BIN)/pytest -n auto --maxprocesses 4 -m slow

# The adapters, with the oldest version of each framework that pyproject.toml allows.
test-oldest: $(OLDEST)/.installed
	$(OLDEST)/bin/pytest -n auto --maxprocesses 4 tests/adapters

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(VENV)/.dev
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning docs site

benchmarks: $(VENV)/.dev
	@status=0; for name in core adapters sphere stores studies jobs opening readers watching growth; do \
		$(BIN)/python benchmarks/$$name.py || status=1; \
	done; exit $$status

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[deap,serve]"
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	@touch $@

$(OLDEST)/.installed: pyproject.toml tests/adapters/oldest.txt
	$(PYTHON) -m venv $(OLDEST)
	$(OLDEST)/bin/python -m pip install --quiet --editable . --requirement tests/adapters/oldest.txt
	@touch $@
