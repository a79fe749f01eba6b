# Shortcuts for development. Building and the quick tests need only `go`.

WAPGATE_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/wapgate-tools
LINTER_PINS := golangci-lint=2.12.2 regal=0.39.0 opa=1.17.0 actionlint=1.7.12 ruff=0.16.9 shellcheck=0.11.0
MYPY_PINS := mypy==2.4.1

# A folder is named for its pins, so a changed pin installs afresh.
pinned = $(WAPGATE_TOOLS)/$(1)-$(firstword $(shell echo '$(2)' | cksum))
LINTERS := $(call pinned,linters,$(LINTER_PINS))
MYPY := $(call pinned,mypy,$(MYPY_PINS))

# Most of a warm run is spent linking DuckDB into each test binary. These flags
# cut that, and none of them changes how a package is compiled, so the build
# cache is shared with a plain `go`. `make lint` does the vetting.
MOLD := $(shell cc -fuse-ld=mold -Wl,--version >/dev/null 2>&1 && echo -extldflags=-fuse-ld=mold)
export GOFLAGS += -buildvcs=false -vet=off -timeout=30m '-ldflags=-s -w $(MOLD)'
# The compiler and the linker then collect garbage less often.
build: export GOGC = 300

SLOW_PACKAGES = $(sort $(dir $(shell grep -rl --include='*_test.go' '^func TestSlow' .)))

.PHONY: build test test-slow lint lint-go lint-rego lint-python lint-ci

build:
	go build -o wapgate ./cmd/wapgate

test:
	go test ./...

# One package at a time: these tests start JVMs, browsers and servers.
test-slow:
	WAPGATE_SLOW=1 go test -p 1 -run '^TestSlow' $(SLOW_PACKAGES)

lint: lint-go lint-rego lint-python lint-ci

lint-go: $(LINTERS)/installed
	$(LINTERS)/bin/golangci-lint run

lint-rego: $(LINTERS)/installed
	$(LINTERS)/bin/regal lint policies
	$(LINTERS)/bin/opa test policies --ignore '*.json'
	$(LINTERS)/bin/opa test policies --ignore '*.json' --coverage --threshold 95 >/dev/null

lint-python: $(LINTERS)/installed $(MYPY)/installed
	$(LINTERS)/bin/ruff check
	$(LINTERS)/bin/ruff format --check
	git ls-files '*.py' | xargs -n 1 dirname | sort -u | xargs -n 1 $(MYPY)/bin/mypy

lint-ci: $(LINTERS)/installed
	$(LINTERS)/bin/shellcheck .ci/run $$(git ls-files '*.sh')
	$(LINTERS)/bin/actionlint -shellcheck $(LINTERS)/bin/shellcheck integrations/github/workflow.yml

$(LINTERS)/installed:
	rm -rf $(LINTERS)
	micromamba create --yes --quiet --prefix $(LINTERS) --override-channels --channel conda-forge $(LINTER_PINS)
	touch $@

$(MYPY)/installed:
	python3 -m venv --clear $(MYPY)
	$(MYPY)/bin/pip install --quiet --disable-pip-version-check $(MYPY_PINS)
	touch $@
