PYTHON ?= python3
VENV ?= .venv
PEER ?= .venv-avalanche
export PATH := $(abspath $(VENV))/bin:$(PATH)

.PHONY: setup demo test lint paper bench gpu

setup: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --editable '.[dev]'
	$(VENV)/bin/python -m compileall -q cilkit
	touch $@

demo: setup
	bash examples/learn.sh runs/demo fast
	bash examples/gan-replay.sh runs/demo digits 0-4 5-9

test: setup
	OMP_NUM_THREADS=1 $(VENV)/bin/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: setup
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-cache

paper: setup
	bash benchmarks/paper.sh runs/paper

# Avalanche gets an environment of its own, with the same torch as cilkit's.
$(PEER)/.installed: $(VENV)/.installed
	$(PYTHON) -m venv $(PEER)
	$(PEER)/bin/pip install --quiet avalanche-lib==0.6.0 $$($(VENV)/bin/pip freeze | grep -E '^torch(vision)?==')
	touch $@

bench: $(PEER)/.installed
	$(VENV)/bin/python -m benchmarks.speed --peer $(PEER)/bin/python $(BENCH)

gpu: $(PEER)/.installed
	$(VENV)/bin/python -m benchmarks.gpu --peer $(PEER)/bin/python $(GPU)
