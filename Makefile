# SPDX-License-Identifier: GPL-2.0-or-later

NQLAB := .venv/bin/nqlab
PIP_INSTALL := .venv/bin/pip install --quiet
LOCK_PYTHON := .venv/uv/bin/uv pip compile --quiet --upgrade --universal --python-version 3.11 \
	--generate-hashes --no-annotate --custom-compile-command 'make lock'

.PHONY: help demo build test test-full lint bench lock packages clean
.DELETE_ON_ERROR:

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /make \1\t/p' Makefile | expand -t 16

demo: build ## Set everything up, then show head-of-line blocking and its cure
	@$(NQLAB) demo

# pip compiles what it installs, even under PYTHONDONTWRITEBYTECODE, but not an editable package.
build: $(NQLAB) ## Build what has changed: QEMU, the kernel, the guest image
	@.venv/bin/python -m compileall -q -x /tests/ nqlab
	@$(NQLAB) build >/dev/null

test: build ## Set everything up, then run the linters and the tests
	@nqlab/build/host-packages.sh browser iceclave
	@avocado-tests/run

test-full: build ## The same with the slow tests, resuming an earlier run unless AFRESH=1
	@nqlab/build/host-packages.sh browser iceclave test-full
	@avocado-tests/run --full $(if $(filter-out 0,$(AFRESH)),--afresh)

lint: build ## Run the linters alone
	@avocado-tests/run lint

bench: build ## Measure the host's CPU time per guest I/O
	@$(NQLAB) bench

lock: $(NQLAB) ## Lock the guest's Debian packages and the Python ones at today's versions
	@$(NQLAB) lock
	@$(PIP_INSTALL) --upgrade --target .venv/uv uv
	@$(LOCK_PYTHON) --extra dev pyproject.toml -o requirements.txt
	@$(LOCK_PYTHON) qemu/requirements.in -o qemu/requirements.txt
	@$(LOCK_PYTHON) qemu/engine/requirements.in -o qemu/engine/requirements.txt
	@$(LOCK_PYTHON) images/spdk/requirements.in -o images/spdk/requirements.txt

packages: ## Install the host's packages that are missing
	@nqlab/build/host-packages.sh

clean: ## Remove the Python environment; builds stay in the cache
	rm -rf .venv

# flock is for two makes at once, and the stamp for one that was interrupted. Some packages come
# as source, and build isolation would fetch an unlocked setuptools for them.
$(NQLAB): .venv/installed ;
.venv/installed: requirements.txt nqlab/__init__.py pyproject.toml | packages
	@echo "Setting up the Python environment"
	@flock Makefile sh -ec 'python3 -m venv .venv; \
		sed -n "/^setuptools==/,/[^\\]$$/p" $< | $(PIP_INSTALL) -r /dev/stdin; \
		$(PIP_INSTALL) --no-build-isolation --use-pep517 --require-hashes -r $<; \
		$(PIP_INSTALL) --no-build-isolation --no-deps --editable .'
	@touch $@
