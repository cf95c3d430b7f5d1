PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint stress bench

demo: .venv/.core
	$(BIN)/meme demo

test: .venv/.dev
	$(BIN)/pytest -q -n 2

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

stress: .venv/.dev
	MEME_KILLS=50 $(BIN)/pytest -q -n 2 tests/test_faults.py -k killed_command

bench: .venv/.dev
	$(BIN)/python benchmarks/run.py $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e ".[dev]"
	touch $@ .venv/.core
