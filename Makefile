# `make demo` and `make test` install what they need into .venv, at the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --constraint constraints.txt
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
DEBIAN := mosquitto mosquitto-clients nats-server influxdb openssl systemd chromium
SCHEMA := tests/deploy/schema

.PHONY: demo test benchmarks scorer gpu-check debian

demo: .venv/installed
	$(BIN)/bearingwatch demo $(ARGS)

test: .venv/installed-test debian $(SCHEMA)/node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest $(ARGS)

benchmarks: .venv/installed-benchmarks debian
	$(BIN)/python benchmarks/networks.py
	$(BIN)/python benchmarks/daemon.py

scorer: .venv/installed
	$(BIN)/python -m models.training.scorer

gpu-check: .venv/installed-test .venv/installed-benchmarks
	$(BIN)/pytest tests/models/runtime/test_cuda.py
	$(BIN)/python benchmarks/networks.py --device cuda

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[$*]'
	touch $@

# The tests start their own Mosquitto, NATS and InfluxDB, on loopback.
debian:
	@missing=$$(for name in $(DEBIAN) $$(command -v npm >/dev/null || echo npm); do \
		dpkg-query -s $$name 2>/dev/null | grep -q 'ok installed' || echo $$name; done); \
	[ -z "$$missing" ] || { $(SUDO) apt-get update -qq && \
		$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $$missing; }

$(SCHEMA)/node_modules: $(SCHEMA)/package-lock.json | debian
	npm ci --silent --prefix $(SCHEMA)
	touch $@
