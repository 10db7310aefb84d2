PYTHON ?= python3
INSTALL ?= pip install
PYTEST = .venv/bin/pytest --numprocesses=3 --dist=loadfile --no-loadscope-reorder
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: run study test test-all lint

run: .venv/installed
	.venv/bin/dvc repro
	@echo && cat artifacts/evaluation/summary.txt

study: .venv/installed
	.venv/bin/dvc --cd studies/wasserstein repro

test: .venv/installed
	$(PYTEST) -m "not slow"

test-all: .venv/installed
	$(PYTEST)

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

.venv/installed: pyproject.toml
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/$(INSTALL) --editable ".[dev]"
	touch $@
