#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Wasmtime's C library, in which a drive with IceClave runs its programs. It is
# taken from its makers' Python wheel.
set -eu

"$PYTHON" -m venv "$WORK/python"
"$WORK/python/bin/pip" install --require-hashes --only-binary :all: --no-compile \
	-r "$RECIPE/requirements.txt"
site=$("$WORK/python/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
cp "$site/wasmtime/linux-$(uname -m)/_libwasmtime.so" "$OUT/libwasmtime.so"
cp "$site"/wasmtime-*.dist-info/licenses/LICENSE "$OUT"
