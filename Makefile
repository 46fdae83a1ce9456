PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
MAIN := $(BIN)/python -m src.main
PYTEST := $(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist worksteal
INSTALLED := .venv/.installed

.PHONY: run test test-slow lint wheel reproduce bench races

run: $(INSTALLED)
	$(MAIN) env=knapsack bonus=2 -m

test: $(INSTALLED)
	$(PYTEST) -m "not slow"

# Ray clusters, killed processes, fresh compilations, and the tutorial at full size.
test-slow: $(INSTALLED)
	$(PYTEST) -m slow

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Build the wheel, and try it without extras in a new environment that has the newest Gymnasium.
wheel: $(INSTALLED)
	$(BIN)/python scripts/check_wheel.py

# Every published table. Run it again to resume.
reproduce: $(INSTALLED)
	$(MAIN) experiment=pendulum -m out=outputs/reproduce/pendulum
	$(MAIN) experiment=pendulum_tuning -m out=outputs/reproduce/pendulum_tuning
	$(MAIN) experiment=knapsack_small -m out=outputs/reproduce/knapsack_small
	$(MAIN) experiment=knapsack_single -m out=outputs/reproduce/knapsack_single
	$(MAIN) experiment=knapsack_all -m out=outputs/reproduce/knapsack_all

bench: $(INSTALLED) .venv-peers/.installed .venv-peers/release
	$(BIN)/python -m benchmarks.compare $(WORK)

races: $(INSTALLED) .venv-peers/.installed
	$(BIN)/python -m benchmarks.races $(WORK)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev,ray,rllib,torch]"
	touch $@

.venv-peers/.installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	$(subst .venv,.venv-peers,$(BIN))/python -m pip install --quiet --requirement $<
	touch $@

# Release 0.1.0, which Q-learning is timed against.
.venv-peers/release: | .venv-peers/.installed
	git archive --prefix=$@/ 73c0611 | tar -x
	mv $@/conf $@/src/rewardlab/conf
