PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test studies lint benchmark

demo: .venv/installed
	$(BIN)/pysiren demo --overwrite -o demo

test: .venv/installed-dev
	$(BIN)/python tests/precompile.py
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

studies: .venv/installed-dev
	$(BIN)/python tests/precompile.py
	$(BIN)/pytest -m study

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: .venv/installed-benchmark
	$(BIN)/python benchmarks/speed.py $(CATALOG)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
