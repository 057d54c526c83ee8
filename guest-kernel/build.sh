#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
#
# A kernel is config/base.config, the fragments of its variant, and the user's
# $OPTIONS. The variant "KERNEL-symbols" is that kernel's debug information, and
# "sparse" is that checker's log. See docs/building.md for the environment of a
# recipe.
set -eu

kernel=${VARIANT%-symbols}
[ "$VARIANT" != sparse ] || kernel=full
case $kernel in
full) fragments="lab full" ;;
full-debug) fragments="debug full" ;;
*) fragments=$kernel ;;
esac

export KBUILD_BUILD_TIMESTAMP='Thu Jan  1 00:00:00 UTC 1970'
export KBUILD_BUILD_USER=nqlab KBUILD_BUILD_HOST=nqlab KBUILD_BUILD_VERSION=1
# On x86-64 too, as the compiler's name goes into the kernel.
export ARCH=x86_64 CROSS_COMPILE=x86_64-linux-gnu-
# Shared by all the user's options, so that only what they affect is compiled.
export KBUILD_OUTPUT="$WORK/obj-$kernel"

configure() {
	# shellcheck disable=SC2086 # a list of words
	sh "$RECIPE/configure.sh" base $fragments
}

is_set() {
	grep -q "^CONFIG_$1=y" "$KBUILD_OUTPUT/.config"
}

# Where the kernel has its symbols, without the serial numbers that gcc gives to some.
addresses() {
	sed 's/\.[0-9]*$//' "$KBUILD_OUTPUT/System.map" | sort
}

# The modules of the user's options that are =m. Their Makefiles say which those are.
wanted_modules() {
	names=$(printf '%s\n' "$OPTIONS" | sed -n 's/=m$//p' | paste -s -d '|')
	[ -n "$names" ] || return 0
	while read -r object; do
		cat "$SRC/${object%/*}/Makefile" "$SRC/${object%/*}/Kbuild" 2>/dev/null |
			sed -z 's/\\\n/ /g' |
			grep -Eq "^obj-.\(($names)\).*[=[:space:]]${object##*/}" || continue
		basename "$object" .o
	done <"$KBUILD_OUTPUT/modules.order"
}

configure
# This keeps the cache's path out of the debug information, and so of the build id.
debug=-fdebug-prefix-map=$WORK=/nqlab-kernel
if is_set DEBUG_INFO; then
	export KCFLAGS="$debug" KAFLAGS="$debug"
fi

make -C "$SRC" -j "$JOBS" vmlinux modules
[ "$VARIANT" = sparse ] || addresses >"$OUT/addresses"
case $VARIANT in
sparse)
	make -C "$SRC" C=2 block/blex/ block/bio-timer.o block/blk-mq.o drivers/nvme/host/pci.o \
		mm/pagecache/ >"$OUT/sparse.log" 2>&1
	;;
*-symbols)
	if ! is_set DEBUG_INFO; then
		# With the same configuration, the code and data are at the same addresses.
		export KBUILD_OUTPUT="$WORK/obj-$VARIANT" KCFLAGS="-g $debug" KAFLAGS="-g $debug"
		configure
		make -C "$SRC" -j "$JOBS" vmlinux modules
		addresses | diff "$OUT/addresses" -
	fi
	make -C "$SRC" scripts_gdb
	cd "$KBUILD_OUTPUT"
	cp -L --parents vmlinux vmlinux-gdb.py scripts/gdb/linux/*.py "$OUT"
	mkdir "$OUT/modules"
	while read -r object; do
		# gdb places a module's sections only if none has an address yet.
		"${CROSS_COMPILE}objcopy" --change-section-address '*=0' "${object%o}ko" \
			"$OUT/modules/$(basename "$object" .o).ko"
	done <modules.order
	;;
*)
	"${CROSS_COMPILE}objcopy" --strip-debug "$KBUILD_OUTPUT/vmlinux" "$OUT/vmlinux"
	cp "$KBUILD_OUTPUT/vmlinux.map" "$OUT"
	cp "$KBUILD_OUTPUT/.config" "$OUT/config"
	sh "$RECIPE/kit/pack-kbuild.sh" "$OUT/kbuild.tar.gz"
	if is_set BLK_BLEX; then
		sh "$RECIPE/kit/pack.sh" "$OUT/kit"
	fi
	if [ -s "$KBUILD_OUTPUT/modules.order" ]; then
		sh "$RECIPE/pack-modules.sh" "$OUT/modules.img"
		wanted_modules >"$OUT/modules.load"
	fi
	;;
esac
