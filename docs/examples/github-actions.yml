# SPDX-License-Identifier: GPL-2.0-or-later
#
# Copy this to .github/workflows/storage.yml, and fill in NQLAB_URL and
# NQLAB_COMMIT. They stand in this file because a pull request from a fork cannot
# read the repository's variables.
#
# The first run builds, and caches a bundle. Later runs import it and compile
# nothing. The job fails if storage/scenario.toml misses a bound in its [expect].
name: storage

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  latency:
    runs-on: ubuntu-latest
    container: debian:13
    timeout-minutes: 60
    env:
      NQLAB_URL: "" # nqlab's git URL
      NQLAB_COMMIT: "" # a full commit hash
      SCENARIO: storage/scenario.toml
    steps:
      - name: Install nqlab
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends ca-certificates git python3-venv
          git clone "${NQLAB_URL:?}" /opt/nqlab
          git -C /opt/nqlab checkout --detach "${NQLAB_COMMIT:?}"
          python3 -m venv /opt/venv
          /opt/venv/bin/pip install /opt/nqlab
          echo /opt/venv/bin >>"$GITHUB_PATH"

      - uses: actions/checkout@v4

      # Change the key's last word when the scenario needs other packages.
      - id: bundle
        uses: actions/cache/restore@v4
        with:
          path: nqlab-build.tar.gz
          key: nqlab-${{ env.NQLAB_COMMIT }}-1

      - name: Build
        if: steps.bundle.outputs.cache-hit != 'true'
        run: |
          /opt/nqlab/nqlab/build/host-packages.sh build
          nqlab bundle export nqlab-build.tar.gz --scenario "$SCENARIO"

      - uses: actions/cache/save@v4
        if: steps.bundle.outputs.cache-hit != 'true'
        with:
          path: nqlab-build.tar.gz
          key: ${{ steps.bundle.outputs.cache-primary-key }}

      - name: Run the scenario
        run: |
          nqlab bundle import nqlab-build.tar.gz
          nqlab run "$SCENARIO" --out results

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: nqlab-results
          path: results
