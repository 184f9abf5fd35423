PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: benchmark install test lint

benchmark: install
	$(BIN)/marginbench run quick

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[peers,cluster,dev]'
	@# mypy has to see the three folders under their installed name.
	mkdir -p .venv/typed/marginbench
	ln -sfn ../../../datasets ../../../solvers ../../../harness .venv/typed/marginbench/
	touch $@

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	MYPYPATH=.venv/typed $(BIN)/mypy -p marginbench
