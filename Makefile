# Each target sets up what it needs in .venv. Python 3.11 or later, make and git are enough.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# Without bytecode, a process that may not write any compiles LiteLLM anew: ten seconds a start.
UV_INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest -n auto --maxprocesses 4

.PHONY: install demo test test-all lint wheel-check benchmarks

install: .venv/installed

demo: .venv/installed
	@$(BIN)/modelrank demo $(ARGS)

test: .venv/dev-installed
	$(PYTEST) -m "not slow" $(ARGS)

test-all: .venv/dev-installed .cache/proxy/installed .cache/bots/installed .cache/browser
	$(PYTEST) $(ARGS)

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: .venv/dev-installed
	$(BIN)/python -m benchmarks $(ARGS)

wheel-check: .venv/dev-installed
	bash .ci/wheel

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Needs Python 3.11 or later: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv .venv
	$(PIP) -c constraints.txt uv

# uv installs these in seconds, where pip takes minutes.
.venv/installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(UV_INSTALL) --python .venv -c constraints.txt -e .
	@touch $@

.venv/dev-installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(UV_INSTALL) --python .venv -c constraints.txt -e '.[dev]'
	@touch $@ .venv/installed

# The LiteLLM proxy and the bots' libraries pin older clients than ours, so each has an environment.
.cache/%/installed: tests/%-requirements.txt | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(UV_INSTALL) --python $(@D) -r $<
	@touch $@

.cache/browser: | .venv/dev-installed
	command -v chromium || command -v chromium-browser || command -v google-chrome \
		|| { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -y -qq chromium; } \
		|| $(BIN)/playwright install chromium
	@mkdir -p .cache && touch $@
