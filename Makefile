# Each target sets up what it needs, in .venv. Other libraries go in .venv-peers (for the
# benchmarks) and .venv-integrations.
PYTHON ?= python
BIN := .venv/bin
PEERS := .venv-peers/bin
INTEGRATIONS := .venv-integrations/bin
INSTALL := -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
TORCH := $(shell grep '^torch==' constraints.txt)

.PHONY: demo test test-installs test-integrations lint docs peers bench

demo: .venv/.base
	$(BIN)/python train.py tsp

test: .venv/.dev
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 8 --dist worksteal

test-installs: .venv/.dev
	PYTHON=$(PYTHON) .ci/installs

# The env tests run again here, on the oldest gymnasium that we support.
test-integrations: .venv-integrations/.done
	$(INTEGRATIONS)/python -m pytest tests/integrations tests/core

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	$(BIN)/sphinx-build --quiet --fail-on-warning docs build/docs

peers: .venv-peers/.done

bench: peers
	$(PEERS)/python -m benchmarks.tsp_steps
	$(PEERS)/python -m benchmarks.tsp_steps --peer jumanji
	$(PEERS)/python -m benchmarks.step_cost
	$(PEERS)/python -m benchmarks.scaling
	$(PEERS)/python -m benchmarks.tsp_training
	$(PEERS)/python -m benchmarks.tsp_learning
	$(PEERS)/python -m benchmarks.threads
	$(PEERS)/python -m benchmarks.startup
	$(PEERS)/python -m benchmarks.kg_load
	$(PEERS)/python -m benchmarks.csg_speed
	$(PEERS)/python -m benchmarks.text_rewards
	$(PEERS)/python -m benchmarks.ranks

# torch goes first and alone, so that pip takes the build that the machine offers for that version.
.venv/.base: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python $(INSTALL) $(TORCH)
	$(BIN)/python $(INSTALL) --editable '.[mesh,text]'
	touch $@

.venv/.dev: .venv/.base
	$(BIN)/python $(INSTALL) --editable '.[dev]'
	touch $@

.venv-peers/.done: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-peers
	$(PEERS)/python $(INSTALL) $(TORCH)
	$(PEERS)/python -m pip install --quiet $(TORCH) rl4co==0.7.0 jumanji==1.1.2 dm-tree --editable .
	touch $@

# RLlib needs another gymnasium than constraints.txt pins, and RL Zoo another dateutil.
.venv-integrations/.done: pyproject.toml constraints.txt requirements-integrations.txt
	$(PYTHON) -m venv .venv-integrations
	$(INTEGRATIONS)/python $(INSTALL) $(TORCH)
	grep -vE '^(gymnasium|python-dateutil)==' constraints.txt > .venv-integrations/constraints.txt
	$(INTEGRATIONS)/python $(INSTALL:constraints.txt=.venv-integrations/constraints.txt) \
		--requirement requirements-integrations.txt --editable .
	touch $@
