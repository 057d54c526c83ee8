# SPDX-License-Identifier: GPL-2.0-or-later

NQLAB := .venv/bin/nqlab

.PHONY: help demo build test test-full lint bench packages clean
.DELETE_ON_ERROR:

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /make \1\t/p' Makefile | expand -t 16

demo: build ## Set everything up, then show head-of-line blocking and its cure
	@$(NQLAB) demo

build: $(NQLAB) ## Build what has changed: QEMU, the kernel, the guest image
	@$(NQLAB) build >/dev/null

test: build ## Set everything up, then run the linters and the tests
	@nqlab/build/host-packages.sh browser
	@avocado-tests/run

test-full: build ## The same, and the slow tests too
	@nqlab/build/host-packages.sh browser test-full
	@avocado-tests/run --full

lint: build ## Run the linters alone
	@avocado-tests/run lint

bench: build ## Measure the host's CPU time per guest I/O
	@$(NQLAB) bench

packages: ## Install the Debian packages that are missing
	@nqlab/build/host-packages.sh

clean: ## Remove the Python environment; builds stay in the cache
	rm -rf .venv

# The lock is for two makes at once, and the stamp for one that was interrupted.
$(NQLAB): .venv/installed ;
.venv/installed: pyproject.toml | packages
	@echo "Setting up the Python environment"
	@flock Makefile sh -ec 'python3 -m venv .venv; .venv/bin/pip install --quiet --editable ".[dev]"'
	@touch $@
