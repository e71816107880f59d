# h5py and orjson have no build for Python 3.15 yet, so the one in .python-version comes first.
PYTHON ?= $(or $(shell command -v python$$(cat .python-version 2>/dev/null)),python3)
BIN = .venv/bin
PYTEST = $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder
RECENT = -c 'import sys; sys.exit(sys.version_info < (3, 14))'

ifeq ($(OS),Windows_NT)
$(error On Windows, pysiren needs WSL. Run `wsl --install`, and run make inside it)
endif

.PHONY: demo quick test studies lint benchmark

demo: .venv/installed
	$(BIN)/pysiren demo --overwrite -o demo

test: .venv/installed-dev
	$(BIN)/python tests/precompile.py
	$(PYTEST)

quick: .venv/installed-dev
	$(BIN)/python tests/precompile.py
	$(PYTEST) -m 'not study and not slow'

studies: .venv/installed-dev
	$(BIN)/python tests/precompile.py
	$(BIN)/pytest -m study

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

benchmark: .venv/installed-benchmark
	$(BIN)/python benchmarks/speed.py $(CATALOG)

# A .venv that works is kept. One that is too old or half made is replaced.
.venv/made: Makefile
	@if ! { $(BIN)/python $(RECENT) && $(BIN)/python -m pip --version; } >/dev/null 2>&1; then \
	  $(PYTHON) $(RECENT) || { \
	    echo "pysiren needs Python 3.14 or newer, which $(PYTHON) is not." \
	      "Name another, as in: make PYTHON=python3.14" >&2; exit 1; }; \
	  $(PYTHON) -m venv --clear .venv || { rm -rf .venv; exit 1; }; \
	fi
	@touch $@

.venv/installed: pyproject.toml | .venv/made
	$(BIN)/python -m pip install --quiet --no-compile --editable .
	touch $@

.venv/installed-%: pyproject.toml | .venv/made
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
