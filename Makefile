PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# One fixed release keeps the neural tests' seeded results stable.
TORCH ?= torch==2.13.0

.PHONY: demo test bench

demo: $(VENV)/.base
	$(BIN)/hardrl demo --out results/demo

test: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest -n auto --dist worksteal

bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(TORCH) --editable ".[dev,neural,cluster,jax]"
	touch $@
