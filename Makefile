# Each target sets up what it needs in .venv. Only Python 3.11 or later, make and g++ must be there.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs bench

demo: .venv/run
	$(BIN)/fhdgpu demo

test: .venv/dev
	$(BIN)/pytest -q -n auto --maxprocesses 4

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror fhdgpu/kernels/*.cu* tests/emulator/*.cpp tests/emulator/*.h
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
