# Every target sets up what it needs in .venv on first use.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
READY := $(VENV)/ready
INSTALL := $(BIN)/uv pip install --python $(BIN)/python

.PHONY: setup test test-slow lint demo

setup: $(READY)

# mmcv compiles against the installed torch, so it comes in a second step; uv keeps the wheel for later checkouts.
# Its build looks for ninja on PATH, and compiles CUDA ops whenever it sees a GPU, with or without a matching nvcc.
$(READY): $(wildcard requirements/*.txt) setup.py
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv==0.9.5
	$(INSTALL) -r requirements/torch.txt
	PATH="$(CURDIR)/$(BIN):$$PATH" CUDA_VISIBLE_DEVICES= FORCE_CUDA=0 MMCV_WITH_OPS=1 $(INSTALL) --no-build-isolation \
		--overrides requirements/overrides.txt -r requirements/torch.txt -r requirements/dev.txt -e .
	touch $@

test: $(READY)
	$(BIN)/pytest

test-slow: $(READY)
	$(BIN)/pytest -m slow

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: $(READY)
	$(BIN)/python tools/demo.py $(if $(DATA),--data "$(DATA)")
