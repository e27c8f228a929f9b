# The front door. docs/setup.md explains tools and caches, docs/benches.md the benches.

PYTHON  ?= python3
VENV    ?= .venv
SIM     ?= verilator
SEED    ?= 1
SEEDS   ?= 10
SHARD   ?= 1/1
RESULTS ?= sim_build

# Recipes read these from the environment, so that no value is taken for shell syntax.
export SIM SEED SEEDS SHARD RESULTS TEST JOBS WAVES
export MSGENGINE_WAVES_RANKS ?= $(value WAVES_RANKS)
export MSGENGINE_WAVES_ENGINES ?= $(value WAVES_ENGINES)
export MSGENGINE_WAVES_CYCLES ?= $(value WAVES_CYCLES)
export MSGENGINE_BUILD_DIR ?= $(CURDIR)/sim_build/builds
export MSGENGINE_OFFLINE := $(if $(filter-out 0 no false,$(OFFLINE) $(MSGENGINE_OFFLINE)),1)
# Each case starts Python afresh, which is slow without cached bytecode.
unexport PYTHONDONTWRITEBYTECODE

BIN     := $(VENV)/bin
RUNNER  := $(BIN)/python -m msgengine.tb.runner
BENCHES := $(RUNNER) run --test="$$TEST" --seed="$$SEED" --jobs="$$JOBS" --results="$$RESULTS" --waves="$$WAVES"
STORY   := system.all_reduce.float32
PYTEST  := $(BIN)/pytest -q -n "$${JOBS:-auto}" --junitxml="$$RESULTS/pytest.xml"

.PHONY: help setup sim waves test regress signoff bench synth firmware list lint clean venv venv-for-tests no-old-results
.NOTPARALLEL:

help: ## This list
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "  make %-8s %s\n", $$1, $$2 }' Makefile
	@echo
	@echo '  SIM=verilator|icarus  TEST=pattern  SEED=n|random  JOBS=n  RESULTS=dir  OFFLINE=1'
	@echo '  WAVES=1  WAVES_RANKS=0,2-3  WAVES_ENGINES=0  WAVES_CYCLES=first:last'

setup: venv-for-tests ## Install the Python packages, both simulators and Yosys
	@$(BIN)/msgengine tools --install

sim: no-old-results venv ## Run the benches on the RTL and write results.xml
	@$(BENCHES) --sim="$$SIM"

waves: no-old-results venv ## Run one case with tracing, and open it in GTKWave
	@$(BENCHES) --sim="$$SIM" --test="$${TEST:-$(STORY)}" --waves=show

test: no-old-results setup lint ## Lint, types, pytest, and the benches under both simulators
	@$(PYTEST)
	@$(BENCHES) --sim=verilator,icarus

regress: no-old-results venv ## The benches over many seeds: SEEDS=n SHARD=i/k
	@$(BENCHES) --sim="$$SIM" --seeds="$$SEEDS" --shard="$$SHARD"

signoff: no-old-results setup ## The long runs of docs/verification.md, or the steps in TEST
	@$(BIN)/python -m msgengine.tb.signoff --test="$$TEST" --results="$$RESULTS" --sim="$$SIM" --seed="$$SEED" --jobs="$$JOBS"

bench: venv ## Every study, or those in TEST, with their JSON and plots
	@$(BIN)/python -m msgengine.tb.studies --test="$$TEST" --results="$$RESULTS"

synth: venv ## Area and logic depth of each block, or of those in TEST
	@$(BIN)/python -m msgengine.tb.synth --test="$$TEST"

firmware: venv-for-tests ## Rebuild the shipped firmware image, and that of the benches, from their C
	@$(BIN)/python -m msgengine.sw.firmware
	@$(BIN)/python -m msgengine.sw.firmware tb/benches/engine/routines.c -o tb/benches/engine/routines.hex

list: venv ## Every case of every bench
	@$(RUNNER) list --test="$$TEST"

lint: venv-for-tests ## Style, types, the import rule, and formats against docs/layout.json
	@$(BIN)/ruff check
	@$(BIN)/ruff format --check
	@$(BIN)/mypy
	@$(BIN)/lint-imports --cache-dir sim_build/cache/imports
	@$(BIN)/msgengine wqe diff docs/layout.json

clean: ## Delete builds and results; keep .venv and the tools
	[ ! -d sim_build ] || find sim_build -mindepth 1 -maxdepth 1 ! -name README.md -exec rm -rf {} +

venv:
	@command -v "$(PYTHON)" >/dev/null || { echo "error: $(PYTHON) is missing; install Python 3.11 or newer" >&2; exit 3; }
	@"$(PYTHON)" -I tb/bootstrap.py "$(VENV)"

venv-for-tests: venv
	@"$(PYTHON)" -I tb/bootstrap.py "$(VENV)" --for-tests

# A run that fails early must not leave an earlier run's verdict behind.
no-old-results:
	@rm -f -- "$$RESULTS/results.xml"
