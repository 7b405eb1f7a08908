PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-quick lint install

demo: install
	$(BIN)/iris-ray demo

test: install
	$(BIN)/pytest

test-quick: install
	$(BIN)/pytest -m "not cluster and not weights and not install"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
