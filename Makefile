# Every target sets up what it needs in a virtual environment. Choose another Python with `make test PYTHON=python3.12`.
PYTHON ?= python3
VENV ?= .venv
WORKERS ?= auto
BIN = $(VENV)/bin

.PHONY: demo test oldest lint scenarios benchmarks clean

demo: $(VENV)/.product
	$(BIN)/pgm-bridge compare weather

test: $(VENV)/.test
	$(BIN)/pytest -q --numprocesses $(WORKERS) --maxprocesses 4 --dist loadfile

# Needs Python 3.11, for which the oldest versions have wheels. They use what newer libraries have deprecated.
oldest: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)-oldest
	$(BIN)/uv pip compile --quiet --python $(VENV)-oldest --resolution lowest-direct pyproject.toml -o $(VENV)-oldest/pins.txt
	$(BIN)/uv pip install --quiet --python $(VENV)-oldest --constraint $(VENV)-oldest/pins.txt --editable ".[test]"
	$(VENV)-oldest/bin/pytest -q -W ignore::DeprecationWarning --numprocesses $(WORKERS) --maxprocesses 4 --dist loadfile

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

scenarios: $(VENV)/.product
	$(BIN)/python -m scenarios

benchmarks: $(VENV)/.test
	$(BIN)/python -m benchmarks --page docs/benchmarks.md

# Also drops the compiled kernels, which Numba keeps in __pycache__.
clean:
	find bridge tests benchmarks scenarios -name __pycache__ -prune -exec rm -r {} +
	rm -rf figures dist

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.test $(VENV)/.lint: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
