PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: setup demo test test-faults test-harnesses test-services test-install lint format schemas bench pins

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "sisobus needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(READY)
	$(BIN)/sisobus demo

# There are more workers than cores because many tests wait on timers. With bytecode off, each would compile every test.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --dist loadgroup --no-loadscope-reorder

test: $(READY)
	$(BIN)/python -m tests.support.tools
	$(PYTEST) --numprocesses 6 --ignore tests/e2e --ignore tests/services -m 'not faults' $(ARGS)

# The tests that start, stop and kill an installation of their own.
test-faults: $(READY)
	$(BIN)/python -m tests.support.tools
	$(PYTEST) --numprocesses 5 --ignore tests/e2e --ignore tests/services -m faults $(ARGS)

# The real Claude Code, Codex and pi, on a mock model, and schemathesis. Each runs in a sandbox.
test-harnesses: $(READY)
	$(BIN)/python -m tests.support.tools harnesses
	$(PYTEST) --numprocesses 5 tests/e2e --ignore tests/e2e/test_install.py $(ARGS)

# The real Chromium, wrangler, camofox server and sshd.
test-services: $(READY)
	$(BIN)/python -m tests.support.tools services
	$(PYTEST) --numprocesses 3 tests/services $(ARGS)

# Builds the wheel and installs it outside the checkout, which takes a minute by itself.
test-install: $(READY)
	$(BIN)/pytest tests/e2e/test_install.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m sisobus.operations.schemas schemas --check

format: $(READY)
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format .

# Also writes sisobus/client/methods.py and the reference tables in docs/.
schemas: $(READY)
	$(BIN)/python -m sisobus.operations.schemas schemas

bench: $(READY)
	$(BIN)/python -m tests.benchmarks $(ARGS)

# After changing pyproject.toml and installing, record the versions that are in .venv.
pins:
	$(BIN)/pip list --format freeze --exclude-editable --exclude pip --exclude setuptools > constraints.txt
