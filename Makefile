PYTHON ?= python3
WORKERS ?= 2
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
PYTEST := $(BIN)/pytest -q -n $(WORKERS) --dist worksteal
# The tests start hundreds of processes, and each would compile rowcall anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: coverage demo test test-all lint

demo: .venv/.runtime
	$(BIN)/rowcall demo
	@echo "For these commands, first: . $(BIN)/activate"

# The quick tests, which need no server. Pass options to pytest like this: make test ARGS="-k csv"
test: .venv/.dev
	$(PYTEST) -m "not slow" $(ARGS)

# Every test, also servers, drills, simulations and the browser.
test-all: .venv/.dev
	$(PYTEST) $(ARGS)

# The lines and branches of rowcall that no test reaches within its own process.
coverage: .venv/.dev
	$(PYTEST) --cov=rowcall --cov-branch --cov-report=term-missing:skip-covered $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("rowcall needs Python 3.11 or newer. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e '.[dev]'
	@touch $@ .venv/.runtime
