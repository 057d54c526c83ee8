#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
#
# The variant "tests" is our unit tests and qtests. Any other is the emulator,
# its firmware and, but for "upstream", the program behind "nqlab simulate",
# from the patches that recipe.toml gives it. See docs/building.md for the
# environment of a recipe. The test of arm64 hosts adds CROSS_PREFIX to that.
set -eu

cp -u "$RECIPE/devices.mak" "$SRC/configs/devices/x86_64-softmmu/nqlab.mak"

# Assertions name their headers, and the map keeps the cache's path out of those names.
options="--target-list=x86_64-softmmu --prefix=/usr
	--without-default-features --without-default-devices
	--with-devices-x86_64=nqlab --enable-tcg --enable-trace-backends=log
	--disable-download --disable-install-blobs --disable-docs --disable-fdt
	--disable-debug-info --disable-qom-cast-debug --disable-werror
	--extra-cflags=-ffile-prefix-map=$WORK=.
	${CROSS_PREFIX:+--cross-prefix=$CROSS_PREFIX}"

if [ "$(cat "$WORK/configured" 2>/dev/null)" != "$options" ]; then
	rm -rf "$WORK/obj" "$WORK/python"
	# Debian strips the wheels that configure would install from.
	"$PYTHON" -m venv "$WORK/python"
	"$WORK/python/bin/pip" install --require-hashes -r "$RECIPE/requirements.txt"
	mkdir "$WORK/obj"
	cd "$WORK/obj"
	# shellcheck disable=SC2086 # a list of words
	../src/configure --python="$WORK/python/bin/python" $options
	echo "$options" >"$WORK/configured"
fi
cd "$WORK/obj"

case $VARIANT in
tests)
	tests=$(sed -n "s,^executable(.\([a-z-]*\).*,tests/lab/\1,p" \
		"$SRC/tests/lab/meson.build")
	# shellcheck disable=SC2086 # a list of words
	ninja -k 20 -j "$JOBS" $tests && cp $tests "$OUT"
	;;
*)
	programs=qemu-system-x86_64
	[ "$VARIANT" = upstream ] || programs="$programs contrib/ssd-host/ssd-host"
	# shellcheck disable=SC2086 # a list of words
	ninja -k 20 -j "$JOBS" $programs
	# shellcheck disable=SC2086 # a list of words
	cp $programs "$OUT"
	mkdir "$OUT/firmware"
	cp "$PACKAGES/usr/share/seabios/bios-256k.bin" \
		"$PACKAGES/usr/share/qemu/qboot.rom" \
		"$PACKAGES/usr/share/qemu/kvmvapic.bin" \
		"$PACKAGES/usr/share/qemu/linuxboot_dma.bin" \
		"$PACKAGES/usr/share/qemu/pvh.bin" "$OUT/firmware"
	;;
esac
