# The front door. `make help` lists the targets; docs/setup.md explains tools and caches.

PYTHON  ?= python3
VENV    ?= .venv
SIM     ?= verilator
SEED    ?= 1
RESULTS ?= sim_build

export MSGENGINE_BUILD_DIR ?= $(CURDIR)/sim_build/builds
unexport PYTHONDONTWRITEBYTECODE

BIN    := $(VENV)/bin
RUNNER := $(BIN)/python -m msgengine.tb.runner

.PHONY: sim list synth
sim:
	@$(RUNNER) run --test='$(TEST)' --sim='$(SIM)' --seed='$(SEED)' --jobs='$(JOBS)' --results='$(RESULTS)'

list:
	@$(RUNNER) list --test='$(TEST)'

synth:
	@$(BIN)/python -m msgengine.tb.synth --test='$(TEST)'
