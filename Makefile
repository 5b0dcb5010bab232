# `make train` and `make test` each set up all they need. ARGS is passed on to the last command.
PYTHON ?= python3
VENV ?= .venv
# PyTorch's build, as in `make setup CUDA=12.6` or `CUDA=cpu`. By default pip chooses it.
CUDA ?=
BUILD := $(if $(filter-out cpu,$(CUDA)),cu)$(subst .,,$(CUDA))
READY := $(VENV)/.ready$(BUILD)
BIN := $(VENV)/bin
PYTEST := OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest --numprocesses=2 --dist=loadfile --no-loadscope-reorder

ifneq ($(wildcard ../shared/data),)
export FSLDEP_DATA ?= $(abspath ../shared/data)
endif

.PHONY: train check test lint setup pins

# A first run starts from spaCy's vectors, unless ARGS chooses what is trained, or on what.
OWN := $(filter model% data% experiment% pretrained% fewshot% sweep% -m --multirun,$(ARGS))

train: setup
	$(if $(OWN),,$(BIN)/python scripts/install_parser.py en_core_web_lg)
	$(BIN)/python train.py $(if $(OWN),model=depmatrix,experiment=first) $(ARGS)

check: lint
	$(PYTEST) -m 'not slow' $(ARGS)

test: lint
	$(BIN)/python scripts/install_parser.py en_core_web_md
	$(BIN)/python scripts/fetch_language_model.py
	$(PYTEST) $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: $(READY)

$(READY): pyproject.toml constraints.txt scripts/install_parser.py
	@$(PYTHON) -c 'import sys; sys.exit("fsldep needs Python 3.11 or later: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv $(VENV)
ifneq ($(CUDA),)
	$(BIN)/python -m pip install uv
	$(BIN)/uv pip install --python $(BIN)/python --constraint constraints.txt --reinstall-package torch --torch-backend=$(BUILD) torch
	rm -f $(VENV)/.ready*
endif
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python scripts/install_parser.py
	touch $@ $(VENV)/.ready

# Pin what is installed now. A local version such as +cpu is dropped, so that any build will do.
pins:
	$(BIN)/python -m pip list --format=freeze --exclude-editable \
		| grep -viE '^(pip|setuptools|en.core.web.*|uv|nvidia.(cu|n).*|cuda.*)==' | sed 's/+.*//' > constraints.txt
