# Each target installs what it is missing. See e2e/README.md for the variables.
SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help
.NOTPARALLEL:

export SEGMENTRY_CACHE ?= $(HOME)/.cache/segmentry
export CARGO_TARGET_DIR ?= $(SEGMENTRY_CACHE)/target
export SEGMENTRY_BIN ?= $(CARGO_TARGET_DIR)/debug/segmentry
export PATH := $(SEGMENTRY_CACHE)/venv/bin:$(SEGMENTRY_CACHE)/clients/bin:$(PATH)
export AWS_EC2_METADATA_DISABLED := true

IMAGE ?= segmentry:$(shell sed -n 's/^appVersion: "\(.*\)"/\1/p' charts/segmentry/Chart.yaml)
RELEASE_BIN := $(CARGO_TARGET_DIR)/release/segmentry
INSTALL := e2e/testbed/install
SCRIPTS := .ci/run config/image/assemble-rootfs e2e/run e2e/differential/run e2e/upgrade/build-released \
	src/archive/model/check \
	$(addprefix e2e/bench/,install run peers/pinot/record-matches) $(addprefix e2e/testbed/,cluster env.sh image install)
PAGE_TOOL := PATH="$(SEGMENTRY_CACHE)/nodejs/bin:$$PATH" "$(SEGMENTRY_CACHE)"/page-lint/node_modules/.bin

.PHONY: help build release demo test setup lint lint-rust lint-crds lint-chart lint-page lint-e2e crds \
	test-rust test-model test-local test-cluster test-e2e test-upgrade test-lakehouse differential soak chaos bench image

help: ## List the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' Makefile | expand -t 15

build: ## Build the binary that the demo and the tests use
	$(INSTALL) build
	cargo build --locked

release:
	$(INSTALL) build
	cargo build --release --locked

demo: build ## Show rollover, a person's requests and a refresh, and leave the archive in demo-archive/
	rm -rf demo-archive
	"$(SEGMENTRY_BIN)" demo --dir demo-archive

test: setup lint test-rust test-model test-e2e ## Run every check; the one-node cluster needs root

# Downloads wait on the network and a cold build on the processor, so they overlap.
setup:
	$(INSTALL) build
	$(INSTALL) python servers clients azurite page browser $(if $(SEGMENTRY_E2E_HOST),,image node) & \
	built=0; cargo build --locked || built=$$?; wait $$!; exit $$built

lint: lint-rust lint-crds lint-chart lint-page lint-e2e ## Run the formatters' checks and the linters

lint-rust:
	$(INSTALL) build linters
	cargo fmt --check
	cargo clippy --all-targets --locked -- -D warnings

lint-crds: build
	fresh=$$(mktemp -d); trap 'rm -rf "$$fresh"' EXIT; "$(SEGMENTRY_BIN)" crds --dir "$$fresh"; \
	diff -ru crds "$$fresh" && diff -ru crds charts/segmentry/definitions && \
	"$(SEGMENTRY_BIN)" crds --reference | diff -u docs/api.md - || \
	{ echo 'crds/, its copy in the chart or docs/api.md is stale: run `make crds`' >&2; exit 1; }

lint-chart:
	$(INSTALL) python clients
	helm lint --strict charts/segmentry
	"$(SEGMENTRY_CACHE)/actionlint/bin/actionlint" .github/workflows/*.yaml

lint-page:
	$(INSTALL) page
	$(PAGE_TOOL)/biome ci --error-on-warnings --config-path e2e/page-lint src/web/page
	$(PAGE_TOOL)/tsc --project e2e/page-lint

# Installing `servers` compiles the Java client with -Xlint -Werror whenever it has changed.
lint-e2e:
	$(INSTALL) python servers
	shellcheck --external-sources $(SCRIPTS)
	cd e2e && ruff check && ruff format --check && mypy

crds: build ## Generate crds/ and the API reference from the Rust types
	rm -f crds/*.yaml
	"$(SEGMENTRY_BIN)" crds --dir crds
	rm -rf charts/segmentry/definitions && cp -r crds charts/segmentry/definitions
	"$(SEGMENTRY_BIN)" crds --reference >docs/api.md

test-rust: ## Run the Rust tests
	$(INSTALL) build
	cargo test --locked

test-model: ## Model-check commits, uploads, sweeps, tickets and merges
	$(INSTALL) model
	src/archive/model/check

test-local: build ## Test the commands against Kafka and MinIO
	e2e/run e2e/local

test-cluster: build ## Test the chart and the operator on a cluster
	e2e/run e2e/cluster

# Both suites spend much of their time waiting, so they overlap. The local one prints when it is done.
test-e2e: build
	log=$$(mktemp); trap 'rm -f "$$log"' EXIT; e2e/run e2e/local -n 2 --dist loadfile >"$$log" 2>&1 & \
	failed=0; e2e/run e2e/cluster || failed=1; wait $$! || failed=1; cat "$$log"; exit $$failed

# Building the release removes today's binary, so that one is built second.
test-upgrade: ## Test an upgrade from the last release, in the middle of its work
	e2e/upgrade/build-released
	$(MAKE) build
	e2e/run e2e/upgrade

test-lakehouse: build ## Read the Iceberg tables with Spark, and 1,000 times while they are written
	e2e/run e2e/lakehouse -s

differential: build ## Purge or redact 10,000 generated people, and check who is left
	e2e/differential/run --cases 10000 --seed 1

soak: build ## Back up, purge, refresh and restore while three brokers restart and the store throttles
	e2e/run e2e/soak -s

chaos: ## Upgrade a cluster under load, and check the promises while things are killed at random
	e2e/upgrade/build-released
	$(MAKE) build
	e2e/run e2e/chaos -s

bench: release ## Measure speed and memory, beside other tools
	SEGMENTRY_BIN="$(RELEASE_BIN)" e2e/bench/run

image: release ## Build a release image without Docker, as an archive
	$(INSTALL) image
	SEGMENTRY_BIN="$(RELEASE_BIN)" e2e/testbed/image "$(IMAGE)" "$(CARGO_TARGET_DIR)/image.tar"
	@echo "$(IMAGE) is in $(CARGO_TARGET_DIR)/image.tar"
