PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# One fixed release keeps the neural tests' seeded results stable.
TORCH ?= torch==2.13.0

PYTEST := -m pytest -n auto --dist worksteal

.PHONY: demo test test-lowest test-newest bench

demo: $(VENV)/.base
	$(BIN)/hardrl demo --out results/demo

test: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/python $(PYTEST)

# Every lower bound in pyproject.toml becomes a pin. Releases that old need Python 3.11 or 3.12.
test-lowest:
	$(PYTHON) -m venv --clear $(VENV)-lowest
	grep -oE '[a-z0-9-]+>=[0-9a-z.]+' pyproject.toml | sed 's/>=/==/' > $(VENV)-lowest/pins.txt
	$(VENV)-lowest/bin/python -m pip install --quiet --constraint $(VENV)-lowest/pins.txt --editable ".[test,neural,cluster,jax]"
	$(VENV)-lowest/bin/python $(PYTEST)

# `test` takes the newest releases too, but pins PyTorch, and gymnax holds Gymnasium back.
test-newest:
	$(PYTHON) -m venv --clear $(VENV)-newest
	$(VENV)-newest/bin/python -m pip install --quiet --editable ".[test,neural,cluster]"
	$(VENV)-newest/bin/python $(PYTEST)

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
