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
	@# mypy and import-linter have to see the three folders under their installed name.
	mkdir -p .venv/typed/marginbench
	ln -sfn ../../../datasets ../../../solvers ../../../harness .venv/typed/marginbench/
	$(BIN)/python -m marginbench.solvers.numerics
	touch $@

test: install
	$(BIN)/pytest --numprocesses 2

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	MYPYPATH=.venv/typed $(BIN)/mypy -p marginbench
	PYTHONPATH=.venv/typed $(BIN)/lint-imports --no-cache

# Guard a solver. `make regress` compares it with the revision or range AGAINST, which is HEAD
# unless `make baseline` has stored a run to compare with. An empty SOLVER means the suite's.
SUITE ?= quick
SOLVER ?= exact
BASELINE ?= results/baseline
AGAINST ?= $(if $(wildcard $(BASELINE)),,HEAD)
GUARDED = '$(SUITE)' $(if $(SOLVER),--solver '$(SOLVER)') --repeats 15

.PHONY: baseline regress regress-alarms regress-ranges chaos alarms many-cells

baseline: install
	$(BIN)/marginbench run $(GUARDED) --out '$(BASELINE)'

regress: install
ifneq ($(AGAINST),)
	$(BIN)/marginbench regress $(GUARDED) --against '$(AGAINST)'
else
	new=results/regress-$$(date +%F_%H-%M-%S) && $(BIN)/marginbench run $(GUARDED) --out $$new && \
	  $(BIN)/marginbench compare '$(BASELINE)' $$new
endif

regress-alarms: install
	PYTHONPATH=tests $(BIN)/python tests/long/regress.py alarms

regress-ranges: install
	PYTHONPATH=tests $(BIN)/python tests/long/regress.py ranges

chaos: install
	$(BIN)/python tests/long/chaos.py

alarms: install
	$(BIN)/python tests/long/alarms.py

many-cells: install
	$(BIN)/python tests/long/many_cells.py

# The figures in docs/performance.md. DATA is a folder of data files.
DATA ?=
CONTESTS ?=
SEED ?= 0
WITH_DATA = $(if $(DATA),--data '$(DATA)')
ONE_THREAD = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

.PHONY: ratios proofs fidelity microbenchmarks sweep clean

ratios: install
	$(ONE_THREAD) $(BIN)/python tests/long/ratios.py $(CONTESTS) $(WITH_DATA) --seed $(SEED)

proofs: install
	$(ONE_THREAD) $(BIN)/python tests/long/proofs.py $(WITH_DATA) $(if $(MAKER),--maker '$(MAKER)')

fidelity: install
	$(ONE_THREAD) $(BIN)/python tests/long/fidelity.py

microbenchmarks: install
	$(ONE_THREAD) $(BIN)/pytest tests/benchmarks/*.py --capture=no

sweep: install
	$(ONE_THREAD) $(BIN)/python tests/long/sweep.py

.PHONY: diagnoses

# The figures in docs/performance.md. FILES are data files to plant mistakes on, besides generated ones.
diagnoses: install
	$(ONE_THREAD) $(BIN)/python tests/long/diagnoses.py $(FILES) --seed $(SEED)

.PHONY: lowest

# The tests, with every direct dependency at its lower bound.
TESTS ?= tests

lowest: install
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/lowest
	$(BIN)/uv pip install --quiet --python .venv/lowest --resolution lowest-direct \
	  --compile-bytecode --editable '.[peers,cluster,dev]'
	.venv/lowest/bin/python -m marginbench.solvers.numerics
	.venv/lowest/bin/pytest --numprocesses 2 $(TESTS)

# Each version of solvers/numerics, and of numba, leaves its compiled code there.
clean:
	rm -rf solvers/numerics/__pycache__ build *.egg-info
