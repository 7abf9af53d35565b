PYTHON ?= python3
BIN := .venv/bin

.PHONY: book lint test quick results benchmark gpu-check

book: .venv/installed
	$(BIN)/icl book $(ARGS)

PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

test: lint
	$(PYTEST)

quick: lint
	$(PYTEST) -m 'not end_to_end'

results: .venv/installed
	$(BIN)/python -m scripts.publish results/grid.yml
	$(BIN)/python -m scripts.pages
	$(BIN)/python -m scripts.headline book/_static/headline.png

benchmark: .venv/installed
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[benchmark]'
	$(BIN)/python -m benchmarks $(ARGS)

gpu-check: .venv/installed
	$(BIN)/python -m benchmarks.gpu_check $(ARGS)

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev,course,cluster]'
	touch $@
