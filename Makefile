# `make test` and `make demo` set up everything they need in .venv on first use.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
READY := $(VENV)/ready

.PHONY: setup test test-slow lint demo

setup: $(READY)

# mmcv compiles against the installed torch, so it comes in a second step. uv caches the built wheel.
$(READY): requirements/torch.txt requirements/dev.txt setup.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv==0.9.5
	$(BIN)/uv pip install --python $(BIN)/python -r requirements/torch.txt
	$(BIN)/uv pip install --python $(BIN)/python --no-build-isolation -r requirements/torch.txt -r requirements/dev.txt -e .
	touch $@
