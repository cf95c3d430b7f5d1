ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif
# Windows' own shell has no `touch`.
TOUCH := "$(BIN)/python" -c "import pathlib, sys; [pathlib.Path(name).touch() for name in sys.argv[1:]]"

.PHONY: demo test lint stress bench

demo: .venv/.core
	"$(BIN)/meme" demo

test: .venv/.dev
	"$(BIN)/pytest" -q -n 2

# import-linter names a package after its folder, and the checkout can have any name.
lint: .venv/.dev
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	named=$$(mktemp -d) && trap 'rm -r "$$named"' EXIT && ln -s "$(CURDIR)" "$$named/meme" && \
		PYTHONPATH="$$named" "$(BIN)/lint-imports" --no-cache
	"$(BIN)/pyright"

stress: export MEME_KILLS = 50
stress: .venv/.dev
	"$(BIN)/pytest" -q -n 2 tests/test_faults.py -k killed_command

bench: .venv/.dev
	"$(BIN)/python" benchmarks/run.py $(ARGS)

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | .venv/pyvenv.cfg
	"$(BIN)/python" -m pip install -e .
	$(TOUCH) $@

.venv/.dev: pyproject.toml | .venv/pyvenv.cfg
	"$(BIN)/python" -m pip install -e ".[dev]"
	$(TOUCH) $@ .venv/.core
