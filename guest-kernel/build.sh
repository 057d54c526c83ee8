#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
#
# A variant is config/base.config plus config/VARIANT.config, or "sparse" for
# that checker's log. See docs/building.md for the environment of a recipe.
set -eu

config=$VARIANT
[ "$VARIANT" != sparse ] || config=lab

export KBUILD_BUILD_TIMESTAMP='Thu Jan  1 00:00:00 UTC 1970'
export KBUILD_BUILD_USER=nqlab KBUILD_BUILD_HOST=nqlab KBUILD_BUILD_VERSION=1
# On x86-64 too, as the compiler's name goes into the kernel.
export ARCH=x86_64 CROSS_COMPILE=x86_64-linux-gnu-
export KBUILD_OUTPUT="$WORK/obj-$config"

mkdir -p "$KBUILD_OUTPUT"
wanted=$KBUILD_OUTPUT/wanted.config
cat "$RECIPE/config/base.config" "$RECIPE/config/$config.config" >"$wanted"
make -C "$SRC" KCONFIG_ALLCONFIG="$wanted" allnoconfig

# Kconfig silently drops an option whose dependencies are not met.
if grep '^CONFIG_' "$wanted" | grep -vxFf "$KBUILD_OUTPUT/.config"; then
	echo "error: the options above did not hold" >&2
	exit 1
fi

make -C "$SRC" -j "$JOBS" vmlinux
if [ "$VARIANT" = sparse ]; then
	make -C "$SRC" C=2 block/blex/ block/blk-mq.o drivers/nvme/host/pci.o \
		>"$OUT/sparse.log" 2>&1
	exit
fi
cp "$KBUILD_OUTPUT/vmlinux" "$KBUILD_OUTPUT/vmlinux.map" "$OUT"
cp "$KBUILD_OUTPUT/.config" "$OUT/config"
if grep -q '^CONFIG_BLK_BLEX=y' "$OUT/config"; then
	sh "$RECIPE/kit/pack.sh" "$OUT/kit"
fi
