PYTHON ?= python3
VENV ?= .venv
DATA ?= ../shared/data
SCRATCH ?= scratch
WEIGHTS ?= polezero_fast/features/resonances/weights.json
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
PYTEST := $(BIN)/python -m pytest -q -n 2 --dist loadfile --no-loadscope-reorder

.PHONY: demo test acceptance lint bench schemas weights

demo: $(VENV)/installed
	$(BIN)/polezero demo -o demo

test: $(VENV)/installed-test
	$(PYTEST) --ignore tests/acceptance

# The tests on real speech. Each skips if its corpus is not in ../shared/data.
acceptance: $(VENV)/installed-test
	$(PYTEST) -ra tests/acceptance

lint: $(VENV)/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# make bench CORPUS=path/to/manifest.csv times real speech. ONLY=words picks benchmarks.
bench: $(VENV)/installed-test
	$(BIN)/python -m pip install -q -e ".[bench]"
	POLEZERO_CORPUS="$(CORPUS)" $(BIN)/python -m pytest -q benchmarks/speed/test_*.py -k "$(ONLY)" --benchmark-columns=median,iqr

schemas: $(VENV)/installed
	$(BIN)/python -m polezero_fast.store.schemas data_schemas

# Retrains the detector into WEIGHTS. Its examples take 2 GB in SCRATCH.
weights: $(VENV)/installed-test
	$(BIN)/python -m pip install -q -e ".[train]"
	$(BIN)/python -m training.prepare "$(DATA)" "$(SCRATCH)"
	$(BIN)/python -m training.train "$(SCRATCH)" "$(WEIGHTS)"

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/installed-test: $(VENV)/installed
	$(BIN)/python -m pip install -q --no-compile -e ".[test]"
	touch $@
