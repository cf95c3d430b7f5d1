ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif
# Windows' own shell has no `touch`.
TOUCH := "$(BIN)/python" -c "import pathlib, sys; [pathlib.Path(name).touch() for name in sys.argv[1:]]"

.PHONY: demo test test-fast lint wheels floors stress bench

demo: .venv/.core
	"$(BIN)/meme" demo

test: .venv/.dev .venv/.browser
	"$(BIN)/pytest" -q -n 2

test-fast: .venv/.dev
	"$(BIN)/pytest" -q -n 2 -m "not slow"

# import-linter names a package after its folder, and the checkout can have any name.
lint: .venv/.dev
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	named=$$(mktemp -d) && trap 'rm -r "$$named"' EXIT && ln -s "$(CURDIR)" "$$named/meme" && \
		PYTHONPATH="$$named" "$(BIN)/lint-imports" --no-cache
	"$(BIN)/pyright"

wheels: .venv/.dev
	"$(BIN)/python" .ci/wheels.py

# The tests with the lowest version of each dependency. Their own tools have no floors.
floors: .venv/.dev
	"$(BIN)/uv" venv --clear --python .venv .venv/floors
	"$(BIN)/uv" pip compile pyproject.toml --quiet --python .venv/floors --extra ask --extra ocr --extra onnx --extra ray \
		--resolution lowest-direct --only-binary :all: > .venv/floors/lowest.txt
	"$(BIN)/uv" pip install --python .venv/floors --constraints .venv/floors/lowest.txt -e ".[dev]"
	"$(BIN:.venv/%=.venv/floors/%)/pytest" -q -n 2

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

# Fetches Chromium if there is none. If that fails, the pages' tests are skipped.
.venv/.browser: .venv/.dev
	-"$(BIN)/python" tests/browser.py
	$(TOUCH) $@
