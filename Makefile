PYTHON ?= python3
BIN := .venv/bin
SOURCES := api compiler lsp parser runner

.PHONY: demo test test-editors test-install lint docs vsix bench

demo: .venv/installed
	$(BIN)/halflow check examples/saxpy.mlir
	$(BIN)/halflow run examples/saxpy.mlir
	@echo "examples/mistakes.mlir is wrong on purpose:"
	$(BIN)/halflow check examples/mistakes.mlir; test $$? -eq 1

test: .venv/installed-dev
	$(BIN)/pytest -n auto --dist worksteal

test-editors: .venv/installed-dev vsix
	tools/install-editors
	$(BIN)/pytest -m editor tests/editors

test-install: .venv/installed-dev
	$(BIN)/pytest -m install tests/install

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python tools/generate_docs.py

vsix:
	cd vscode-extension && npm ci && npm run package

bench: .venv/installed-dev
	$(BIN)/pip install --quiet --editable '.[bench]'
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q $(SOURCES)
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q $(SOURCES)
	@touch $@ .venv/installed
