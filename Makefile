# Every target sets up what it needs in .venv on first use.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
READY := $(VENV)/ready
INSTALL := $(BIN)/uv pip install --python $(BIN)/python

.PHONY: setup test test-slow lint demo

setup: $(READY)

# mmcv compiles against the installed torch, so it comes in a second step. Its build looks for ninja on PATH.
$(READY): $(wildcard requirements/*.txt) setup.py
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv==0.9.5
	$(INSTALL) -r requirements/torch.txt
	wheels=$$(PATH="$(CURDIR)/$(BIN):$$PATH" bash requirements/mmcv_wheel.sh) && \
	$(INSTALL) --find-links "$$wheels" --only-binary mmcv --overrides requirements/overrides.txt \
		-r requirements/torch.txt -r requirements/dev.txt -e .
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
