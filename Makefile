PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# A folder of models beside the checkout saves downloading them.
ifneq ($(wildcard ../shared/mirror),)
export KINESIGHT_MIRROR ?= $(abspath ../shared/mirror)
endif

.PHONY: demo test lint bench

demo: $(VENV)/.has-runtime
	$(BIN)/kinesight demo

test: $(VENV)/.has-test
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile $(PYTEST_FLAGS)

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: $(VENV)/.has-bench
	$(BIN)/python -m tests.benchmarks $(BENCH)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-runtime: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@
