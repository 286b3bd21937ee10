# Needs Python 3.11 or newer. Everything else is installed into .venv, from requirements.lock.
PYTHON ?= python3
PORT ?= 8000
UV ?= uv
BIN := .venv/bin
RUNNABLE := .venv/.runnable
INSTALLED := .venv/.installed

.PHONY: run test test-slow check format openapi clients bench accuracy lock install

run: $(RUNNABLE)  ## Serve, after sending a synthetic example through the HTTP API
	@$(BIN)/python -m dpvar_service.demo examples/towns.json $(PORT)

WARM_UP := $(BIN)/python -c "from dpvar.mechanisms import warm_up; warm_up()"
# Two processes share the compiling of the kernels, and one compiles the tests, which each worker would do again.
test: $(INSTALLED)
	$(BIN)/pytest --collect-only >/dev/null & $(WARM_UP) & $(WARM_UP); wait
	$(BIN)/pytest -n 2 --dist loadgroup --no-loadscope-reorder -m "not slow"

test-slow: $(INSTALLED)  ## Faults, soaks and long simulations
	$(BIN)/pytest -n 2 --dist loadfile -m slow

check: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

openapi: $(INSTALLED)
	$(BIN)/python -m dpvar_service.document > openapi/openapi.json

clients: openapi  ## After a change to the version, the API, sdk/ or web/. Needs Node 20
	$(BIN)/python sdk/stamp_version.py
	$(BIN)/python sdk/python/generate.py
	$(BIN)/python -m dpvar.flags > web/src/flags.json
	npm ci --silent --prefix sdk/typescript && npm run --silent --prefix sdk/typescript generate
	npm ci --silent --prefix web && npm run --silent --prefix web build

BENCHMARKS ?= step_b census downloads blocks nation scaling service kept_queries districts plans fairness costs census_costs by_name "dhc speed" read_ppmf import_microdata write_xlsx console_map
bench: $(INSTALLED)  ## Wants an idle machine
	@for name in $(BENCHMARKS); do echo "== $$name"; \
		OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.$$name || failed=1; \
	done; test -z "$$failed"

accuracy: $(INSTALLED)
	@for name in census_2020 "dhc bureau quick coverage" "real_blocks --workers 2" "answers --workers 2" "analysts --workers 2" rates_and_means "accuracy --workers 2 --plot docs/accuracy.png"; do \
		$(BIN)/python -m benchmarks.$$name || failed=1; \
	done; test -z "$$failed"

lock:  ## After a change to the dependencies. Needs uv; keeps the versions that still fit
	$(UV) pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		pyproject.toml -o requirements.lock

install: $(INSTALLED)

# $(call install,EXTRAS). Precompiled, or every process would start seconds later where bytecode is not written.
define install
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "dpvar needs Python 3.11 or newer. Name one with: make PYTHON=python3.12")'
	@echo "Installing into .venv. This happens once."
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --compile -c requirements.lock -e ".$(1)"
	@$(BIN)/python -m compileall -q core store worker service
endef
ALL_EXTRAS := [dev,postgres,s3]

$(RUNNABLE): requirements.lock pyproject.toml
	$(call install,)
	@touch $(RUNNABLE)

$(INSTALLED): requirements.lock pyproject.toml
	$(call install,$(ALL_EXTRAS))
	@touch $(RUNNABLE) $(INSTALLED)
