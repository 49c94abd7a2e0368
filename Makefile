TARGET := $(or $(CARGO_TARGET_DIR),target)
WASM := wasm32-unknown-unknown
TOOLS := .tools/installed
DEBIAN_TOOLS := .tools/debian/installed
NODE_TOOLS := .tools/nodes/installed
# For a target that needs just one program: the user's own will do.
tools-for = $(if $(shell command -v $(1)),,$(TOOLS))
WITH_TOOLS := PATH="$$PATH:$(CURDIR)/.tools/env/bin"
# Cargo's --all-targets leaves these out, even if they are named beside it, as `cargo test` does not run them.
CLUSTER_TESTS := --test scenarios --test nodes
# Scenarios mostly wait, so more of them run at once than there are cores.
export RUST_TEST_THREADS ?= 6
# They also run more of Kubernetes' servers than there are cores, whose further threads would mostly wake each other.
test-nodes scenarios: export GOMAXPROCS ?= 1
# Those servers are short-lived, so they may use more memory and collect less garbage.
test-nodes scenarios: export GOGC ?= 400

.PHONY: playground playground-page playground-test
.PHONY: build controller policy dev crd docs lint test test-all test-rust scenarios simulate demo demo-up tools wasm-target clean bench
.PHONY: package push-policy test-package image push-image test-nodes nodes-shell root

build: policy controller
	cargo build --locked --release -p kubectl-tranche
	install $(TARGET)/release/kubectl-tranche dist/

controller:
	cargo build --locked --release -p tranche-controller --bins --example ca-bundle
	mkdir -p dist
	install $(TARGET)/release/tranche-controller dist/

image: controller
	scripts/image.sh dist/tranche-controller $(TARGET)/release/examples/ca-bundle dist

# make push-image IMAGE_REF=registry.example.com/tranche-controller:0.2.0 [PLAIN_HTTP=1]
push-image: image $(call tools-for,oras)
	$(WITH_TOOLS) scripts/push-image.sh dist/tranche-controller.oci.tar

package: build $(if $(filter Linux,$(shell uname -s)),image) $(call tools-for,helm)
	$(WITH_TOOLS) scripts/package.sh dist/package

# make push-policy POLICY_REF=registry.example.com/tranche-policy:0.2.0 [PLAIN_HTTP=1]
push-policy: policy $(call tools-for,oras)
	$(WITH_TOOLS) scripts/push-policy.sh dist/policy.wasm

# Built as a cdylib alone, the module gets link-time optimisation, which takes a fifth off its size.
# Dev builds name the whole workspace, so that features unify and nothing is compiled twice.
policy: wasm-target
	cargo rustc --locked -p tranche-policy --target $(WASM) --profile policy --crate-type cdylib
	mkdir -p dist
	cargo build --locked --workspace --bin tranche-annotate
	$(TARGET)/debug/tranche-annotate \
		$(TARGET)/$(WASM)/policy/tranche_policy.wasm metadata.yml dist/policy.wasm

dev: policy
	cargo build --locked --workspace --all-targets

lint: $(TOOLS) $(DEBIAN_TOOLS) wasm-target
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked --workspace $(CLUSTER_TESTS) -- -D warnings
	cargo clippy --locked -p tranche-policy --target $(WASM) -- -D warnings
	! cargo tree --locked -p tranche-policy --target $(WASM) --edges normal | grep wasm-bindgen
	.tools/env/bin/shellcheck scripts/*.sh .ci/run e2e/src/*.sh e2e/src/real/*.sh e2e/fixtures/*.sh operations/helm/*.sh
	.tools/env/bin/actionlint -shellcheck .tools/env/bin/shellcheck .github/workflows/*.yml
	.tools/debian/bin/luacheck --quiet --config operations/argocd/.luacheckrc operations/argocd
	scripts/version.sh

test:
	@MAKE="$(MAKE)" scripts/stages.sh lint dev playground-test,scenarios+test-rust

# Both `test` and `test-nodes`. Work that needs only a processor fills the time in which the other tests wait.
test-all: root
	@MAKE="$(MAKE)" scripts/stages.sh lint,dev,playground-test,scenarios+image test-nodes+test-rust

# The tests that need no cluster: units, the policy, the planner and the simulation.
test-rust: $(TOOLS) $(DEBIAN_TOOLS) dev
	cargo test --locked --workspace

# make test-nodes ONLY=registry. Each test has a cluster of its own.
test-nodes: root $(TOOLS) $(DEBIAN_TOOLS) $(NODE_TOOLS) image dev
	cargo test --locked --workspace --test nodes -- --test-threads=4 $(ONLY)

nodes-shell: root $(TOOLS) $(DEBIAN_TOOLS) $(NODE_TOOLS) image dev
	$(TARGET)/debug/tranche-nodes

root:
	@test "$$(id -u)" = 0 || { echo "Real nodes need root, to make namespaces and mounts of their own. make test does not." >&2; exit 1; }

# Not part of `test`, as it makes release builds.
test-package: package $(TOOLS) dev
	$(WITH_TOOLS) scripts/test-package.sh dist/package

crd: dev
	$(TARGET)/debug/examples/crd charts/tranche/crds

docs: dev
	TRANCHE_WRITE_DOCS=1 cargo test --locked --workspace --test scenarios -- docs::generated

# make scenarios ONLY=holding
scenarios: $(TOOLS) $(DEBIAN_TOOLS) dev
	cargo test --locked --workspace --test scenarios -- $(ONLY)

# make simulate SEED=42 replays one history, with a trace.
HISTORIES ?= 1000000
simulate:
	cargo run --locked --profile bench -p tranche-sim -- $(if $(SEED),replay $(SEED),explore 0 $(HISTORIES))

# make bench ONLY="reach surge" [KRUISE_MANAGER=rollouts/manager KRUISE_MANIFESTS=rollouts/config/default]
KRUISE := $(if $(KRUISE_MANAGER),--kruise-manager "$(KRUISE_MANAGER)" --kruise-manifests "$(KRUISE_MANIFESTS)")
bench: $(TOOLS) $(DEBIAN_TOOLS) $(NODE_TOOLS) build image
	cargo build --locked -p tranche-baseline-policy --target $(WASM) --profile policy
	$(TARGET)/debug/tranche-annotate \
		$(TARGET)/$(WASM)/policy/tranche_baseline_policy.wasm metadata.yml dist/baseline.wasm
	cargo build --locked --profile bench -p tranche-e2e --bin tranche-bench
	TRANCHE_E2E_BIN_DIR=dist $(TARGET)/release/tranche-bench $(KRUISE) $(ONLY)

demo: $(TOOLS) dev
	$(TARGET)/debug/tranche-demo

demo-up: $(TOOLS) dev
	$(TARGET)/debug/tranche-demo --stay

# Node.js is installed here only if PATH has none that is new enough.
NODE_HOME := $(CURDIR)/.tools/node
WITH_NODE := PATH="$(NODE_HOME)/bin:$$PATH"
BINDGEN := --manifest-path playground/bindgen/Cargo.toml
BINDGEN_BUILD := --locked $(BINDGEN) --target-dir $(TARGET)/bindgen

playground: playground-page
	$(WITH_NODE) node playground/server.js

playground-page: wasm-target
	$(WITH_NODE) scripts/install-browser.sh node "$(NODE_HOME)"
	cargo build --locked -p tranche-playground --target $(WASM) --profile playground
	cargo run $(BINDGEN_BUILD) -- $(TARGET)/$(WASM)/playground/tranche_playground.wasm playground/web/pkg
	cd playground && export $(WITH_NODE) && npm ci --no-audit --no-fund && npm run bundle

playground-test: playground-page
	scripts/install-browser.sh chromium
	cargo fmt $(BINDGEN) --check
	cargo clippy $(BINDGEN_BUILD) -- -D warnings
	cargo clippy --locked -p tranche-playground --target $(WASM) --profile playground -- -D warnings
	cd playground && export $(WITH_NODE) && npm run lint && npm test

tools: $(TOOLS) $(DEBIAN_TOOLS)

$(TOOLS): scripts/install-tools.sh
	scripts/install-tools.sh .tools/env
	touch $@

$(DEBIAN_TOOLS): scripts/install-debian-tools.sh
	scripts/install-debian-tools.sh .tools/debian
	touch $@

$(NODE_TOOLS): scripts/install-node-tools.sh
	scripts/install-node-tools.sh .tools/nodes
	touch $@

wasm-target:
	@test -d "$$(rustc --print target-libdir --target $(WASM))" || rustup target add $(WASM)

clean:
	cargo clean
	rm -rf dist .tools playground/node_modules playground/web/pkg
