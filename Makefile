PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-quick lint install

demo: install
	$(BIN)/iris-ray demo

test: install .venv/seaweedfs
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

# The S3 server of the object store's tests. They skip themselves if there is none, here or on the PATH.
.venv/seaweedfs: | .venv/installed
	if command -v micromamba; then micromamba create --quiet --yes --prefix $(CURDIR)/$@ --channel conda-forge seaweedfs; fi
