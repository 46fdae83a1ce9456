PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
MAIN := $(BIN)/python -m src.main
INSTALLED := .venv/.installed

.PHONY: run test lint wheel reproduce bench bench-off-policy

run: $(INSTALLED)
	$(MAIN) env=knapsack bonus=2 -m

test: $(INSTALLED)
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Build the wheel, install it outside the checkout, and run the main job in an empty folder.
wheel: $(INSTALLED)
	$(BIN)/python scripts/check_wheel.py

# Every published table. Run it again to resume.
reproduce: $(INSTALLED)
	$(MAIN) experiment=pendulum -m out=outputs/reproduce/pendulum
	$(MAIN) experiment=pendulum_tuning -m out=outputs/reproduce/pendulum_tuning
	$(MAIN) experiment=knapsack_small -m out=outputs/reproduce/knapsack_small
	$(MAIN) experiment=knapsack_single -m out=outputs/reproduce/knapsack_single
	$(MAIN) experiment=knapsack_all -m out=outputs/reproduce/knapsack_all

bench: $(INSTALLED) .venv-peers/.installed
	$(BIN)/python -m benchmarks.compare $(WORK)

bench-off-policy: $(INSTALLED) .venv-peers/.installed
	$(BIN)/python -m benchmarks.off_policy $(WORK)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

.venv-peers/.installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	$(subst .venv,.venv-peers,$(BIN))/python -m pip install --quiet --requirement $<
	touch $@
