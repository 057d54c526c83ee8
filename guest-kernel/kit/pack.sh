#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
#
# pack.sh FOLDER: all that gcc needs to make a user's policy into a module for
# the kernel that has just been built.
#
#   flags     gcc's options, given -iprefix FOLDER/: where the headers are; the
#             kernel's ABI; what lets a crash be traced to a line; and warnings
#   exports   the symbols that a module may use
#   the rest  the headers that offered.h draws in, at their paths in the tree
set -eu

kit=$1
here=$(dirname "$0")
mkdir "$kit"
cp "$here/flags" "$kit"
if grep -q '^CONFIG_KASAN=y' "$KBUILD_OUTPUT/.config"; then
	echo -fsanitize=kernel-address --param=asan-instrumentation-with-call-threshold=0 >>"$kit/flags"
fi
"${CROSS_COMPILE}nm" "$KBUILD_OUTPUT/vmlinux" | sed -n 's/.* __ksymtab_//p' >"$kit/exports"

# The headers are in two trees, so gcc is given the search path once for each.
grep '^-iwithprefix' "$kit/flags" >"$WORK/search-path"
"${CROSS_COMPILE}gcc" -M -MF "$WORK/headers" -I "$here" -iprefix "$SRC/" @"$kit/flags" \
	-iprefix "$KBUILD_OUTPUT/" @"$WORK/search-path" -x c "$here/offered.h"
for tree in "$SRC" "$KBUILD_OUTPUT"; do
	tr ' ' '\n' <"$WORK/headers" | grep -F "$tree/" | sort -u |
		(cd "$tree" && xargs realpath -s --relative-to=. | xargs cp --parents -t "$kit")
done
cp "$here/module.h" "$kit/block/blex"
