CARGO ?= cargo
# The tests mostly wait, so many more can run at once than there are cores.
TEST_THREADS ?= 16
TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)
VERSION = $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
SANDBOX := tests/sandbox/run
SCRIPTS = $(shell grep -rlE '^.(!/usr/bin/env bash| shellcheck shell=bash)' \
	$(wildcard .ci bench benches examples packaging tests))

.PHONY: help test test-quick dist soak demo lint check-package crds

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' $(MAKEFILE_LIST) | expand -t 16

# The sandbox with a node has no route out, so everything is fetched and built before it starts.
test: ## Run every test, on a real node and a real broker (ARGS goes to cargo test)
	$(CARGO) test --workspace --locked --no-run
	RUST_TEST_THREADS=$(TEST_THREADS) $(SANDBOX) --node \
		$(CARGO) test --workspace --frozen --no-fail-fast $(ARGS)

test-quick: ## Run the tests that need no servers and no root
	$(CARGO) test --workspace --locked --no-fail-fast --lib --test decisions --test simulation --test cli \
		-- --skip with_servers::

soak: ## Run 200 seeded faults over 30 minutes against three brokers (SOAK_SEED picks them)
	$(CARGO) test --locked --test soak --no-run
	$(SANDBOX) $(CARGO) test --frozen --test soak -- --ignored --nocapture

demo: ## Find real consumers' idle pods, then watch the operator remove them and scale
	$(CARGO) build --workspace --locked --bins --example consumer
	$(SANDBOX) --node examples/demo/run $(TARGET_DIR)/debug

lint: ## Check the format, and lint the code, the scripts and the chart
	$(CARGO) fmt --all --check
	$(CARGO) clippy --workspace --locked --all-targets -- --deny warnings
	@shellcheck $(SCRIPTS)
	packaging/with-tools actionlint actionlint .github/workflows/*.yaml
	$(SANDBOX) --no-servers helm lint --strict charts/cgscaler

check-package: ## Check that the packaged source compiles with nothing else from the clone
	$(CARGO) package --locked --no-verify --allow-dirty --package cgscaler
	source=$$(mktemp -d) && trap 'rm -rf "$$source"' EXIT && \
		tar -xmzf $(TARGET_DIR)/package/cgscaler-$(VERSION).crate -C "$$source" --strip-components 1 && \
		$(CARGO) check --locked --manifest-path "$$source/Cargo.toml" --target-dir $(TARGET_DIR)

dist: ## Pack the binary, the chart and an OCI image into target/dist (PROGRAM=file packs one that is built)
	$(if $(PROGRAM),,$(CARGO) build --release --locked --bin cgscaler)
	IMAGE="$(IMAGE)" packaging/with-tools helm,buildah \
		packaging/dist $(or $(PROGRAM),$(TARGET_DIR)/release/cgscaler) $(TARGET_DIR)/dist

crds: ## Write the CRD, the chart's copy and docs/resource.md from the Rust types
	$(CARGO) build --locked
	$(TARGET_DIR)/debug/cgscaler crd >crds/consumergroupscalers.yaml
	cp crds/consumergroupscalers.yaml charts/cgscaler/files/
	$(TARGET_DIR)/debug/cgscaler crd --reference >docs/resource.md

.PHONY: plot
plot: ## Draw docs/simulate.svg
	$(CARGO) run --locked -- simulate --shape spikes --plot docs/simulate.svg

# Only the operator is measured, so only it is a release build.
.PHONY: bench-traces
bench-traces: ## Compare with KEDA in the simulator (TRACES=dir of CSV files; also SKIP_HOURS and CLIENT)
	TRACES="$(TRACES)" SKIP_HOURS="$(SKIP_HOURS)" CLIENT="$(CLIENT)" $(CARGO) bench --locked --bench traces

.PHONY: bench-weeks
bench-weeks: ## Compare with tuned KEDA over two weeks, with slow pods (TRACES=dir of CSV files)
	TRACES="$(TRACES)" $(CARGO) bench --locked --bench weeks

.PHONY: bench-live
bench-live: ## Measure the operator on real servers (KEDA=dir compares; PARTS reruns some)
	$(CARGO) build --release --locked --bin cgscaler
	$(CARGO) bench --locked --profile dev --bench live -- --operator $(TARGET_DIR)/release/cgscaler \
		--out $(TARGET_DIR)/bench $(if $(KEDA),--keda $(KEDA)) $(PARTS)

.PHONY: bench-clients
bench-clients: ## Run six Kafka clients under the operator (KEDA=dir compares; RUNS reruns some)
	$(CARGO) build --locked --bin cgscaler
	$(CARGO) bench --locked --profile dev --bench clients -- --out $(TARGET_DIR)/bench \
		--operator $(or $(OPERATOR),$(TARGET_DIR)/debug/cgscaler) $(if $(KEDA),--keda $(KEDA)) $(RUNS)

.PHONY: bench-describe
bench-describe: ## Time `cgscaler describe` against Kafka's own tool
	$(CARGO) build --release --locked --bin cgscaler
	$(SANDBOX) benches/describe/run $(TARGET_DIR)/release/cgscaler

.PHONY: bench-scan
bench-scan: ## Time `cgscaler scan` on 1,000 groups and 5,000 pods
	$(CARGO) build --release --locked --bin cgscaler
	$(SANDBOX) benches/scan/run $(TARGET_DIR)/release/cgscaler
