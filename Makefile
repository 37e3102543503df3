PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := -m pytest -n auto --dist worksteal
# uv installs PyTorch several times faster than pip does.
INSTALL := $(BIN)/uv pip install --quiet
# The tests start hundreds of processes, each of which would compile every module again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-lowest test-newest bench docs

demo: $(VENV)/.base
	$(BIN)/hardrl demo --out results/demo

test: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/python $(PYTEST) -m "not slow"

test-slow: $(VENV)/.dev
	$(BIN)/python $(PYTEST) -m slow

# Each lower bound in pyproject.toml becomes a pin.
test-lowest: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python 3.14 $(VENV)-lowest
	grep -oE '[a-z0-9-]+>=[0-9a-z.]+' pyproject.toml | sed 's/>=/==/' > $(VENV)-lowest/pins.txt
	$(INSTALL) --python $(VENV)-lowest --constraint $(VENV)-lowest/pins.txt --editable ".[test,neural,cluster,jax]"
	$(VENV)-lowest/bin/python $(PYTEST)

# Without gymnax, which holds Python and Gymnasium back.
test-newest: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python 3.15 $(VENV)-newest
	$(INSTALL) --python $(VENV)-newest --editable ".[test,neural,cluster]"
	$(VENV)-newest/bin/python $(PYTEST)

bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks

docs: $(VENV)/.dev
	$(BIN)/python tools/api_docs.py

$(BIN)/uv:
	$(PYTHON) -m venv --clear $(VENV)
	$(BIN)/python -m pip install --quiet uv

$(VENV)/.base: pyproject.toml | $(BIN)/uv
	$(INSTALL) --python $(VENV) --compile-bytecode --editable .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/uv
	$(INSTALL) --python $(VENV) --editable ".[dev,neural,cluster]"
	touch $@
