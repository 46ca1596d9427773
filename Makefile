# Every target sets up what it needs on first use.
PYTHON ?= python3
CONDA ?= micromamba
# The three version sets of docs/install.md.
VENV := .venv
FORKS ?= .venv-forks
LEGACY ?= .venv-legacy
BIN := $(VENV)/bin
READY := $(VENV)/ready
PINS := $(wildcard requirements/*.txt requirements/*.yml) setup.py
UV := uv==0.9.5
# The tests' models are too small to gain from threads, so each core runs files of its own.
pytest = OMP_NUM_THREADS=1 MKL_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 PATH="$(abspath $1)/bin:$$PATH" \
	$1/bin/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

.PHONY: setup test test-forks test-legacy test-slow lint demo

setup: $(READY)

# Takes the folder and its requirements. mmcv compiles against the installed torch, so it comes in a second step.
# Its build looks for ninja on PATH.
define set_up
	test -x $1/bin/python || $(PYTHON) -m venv $1
	$1/bin/python -m pip install --quiet $(UV)
	$1/bin/uv pip install --python $1/bin/python -r requirements/torch.txt
	wheels=$$(PATH="$(abspath $1)/bin:$$PATH" bash requirements/mmcv_wheel.sh $2) && \
	$1/bin/uv pip install --python $1/bin/python --find-links "$$wheels" --only-binary mmcv --only-binary onedl-mmcv \
		--compile-bytecode --overrides requirements/overrides.txt -r requirements/torch.txt -r $2 -e .
	touch $1/ready
endef

$(READY): $(PINS)
	$(call set_up,$(VENV),requirements/dev.txt)

$(FORKS)/ready: $(PINS)
	$(call set_up,$(FORKS),requirements/forks.txt)

$(LEGACY)/ready: $(PINS)
	test -x $(LEGACY)/bin/python || $(CONDA) env create --yes --prefix "$(abspath $(LEGACY))" --file requirements/legacy.yml
	$(LEGACY)/bin/python -m pip install --quiet $(UV)
	$(LEGACY)/bin/uv pip install --python $(LEGACY)/bin/python --compile-bytecode -r requirements/legacy.txt -e .
	touch $@

test: $(READY)
	$(call pytest,$(VENV))

test-forks: $(FORKS)/ready
	$(call pytest,$(FORKS))

test-legacy: $(LEGACY)/ready
	$(call pytest,$(LEGACY))

test-slow: $(READY)
	$(BIN)/pytest -m slow $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: $(READY)
	$(BIN)/python tools/demo.py $(if $(DATA),--data "$(DATA)")
