# Each target sets up what it needs in .venv. Only Python 3.11 or later, make and g++ must be there.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-browser test-lowest lint docs bench

demo: .venv/run
	$(BIN)/fhdgpu demo

test: .venv/dev
	$(BIN)/pytest -q -n auto --maxprocesses 4 --ignore tests/browser

# The HTML pages, in the Chromium on PATH. They are skipped without one, unless FHDGPU_REQUIRE_BROWSER is set.
test-browser: .venv/dev
	$(BIN)/pytest -q tests/browser

# The core tests, on the CPU, with the lowest versions that pyproject.toml allows.
test-lowest: .venv/lowest/installed
	NUMBA_CACHE_DIR=$(CURDIR)/.venv/lowest/cache .venv/lowest/bin/pytest -q -n auto --maxprocesses 4 -k 'not cuda' \
		$(addprefix tests/,cli collection descriptors forces images search store) tests/runtime/test_code_cache.py

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(shell find fhdgpu -name '*.cu' -o -name '*.cuh') tests/emulator/*.cpp tests/emulator/*.h
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev
	rm -rf docs/_build docs/api
	$(BIN)/sphinx-build --quiet --fail-on-warning docs docs/_build

bench: .venv/dev
	$(BIN)/pytest bench -q --benchmark-quiet $(OPTIONS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/run: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e '.[dev]'
	touch $@ .venv/run

.venv/lowest/installed: .venv/dev
	$(BIN)/uv venv -q --clear --python $(BIN)/python .venv/lowest
	$(BIN)/uv pip install -q --python .venv/lowest --resolution lowest-direct -e '.[test]'
	touch $@
