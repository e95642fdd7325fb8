PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt --editable
export PATH := $(PATH):$(CURDIR)/.tools/redis/bin:$(CURDIR)/.tools/deploy/bin:$(CURDIR)/.tools/prometheus/usr/bin

.PHONY: serve test lint stubs benchmark redis deploy-tools

serve: .venv/.service  ## ARGS are passed on, as in: make serve ARGS="--port 5000"
	$(BIN)/dragoman serve $(ARGS)

test: .venv/.dev redis deploy-tools
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	PYTHON=$(PYTHON) scripts/check-protos

stubs:
	PYTHON=$(PYTHON) scripts/generate-stubs

benchmark: .venv/.dev redis
	$(INSTALL) '.[bench]'
	$(BIN)/python -m benchmarks.neural $(ARGS)

redis:
	@scripts/get-redis

deploy-tools:
	@scripts/get-deploy-tools

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.service: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	touch $@ .venv/.service
