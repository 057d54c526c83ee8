#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
#
# gcc for the guest's programs, on any host. Libraries and their headers come
# from the locked packages in $SYSROOT, so the host's own leave no trace.
# Those must include base-files, as libc's linker scripts go through its /lib.
set -eu

cc=x86_64-linux-gnu-gcc
libraries=$SYSROOT/usr/lib/x86_64-linux-gnu
libgcc=$(echo "$SYSROOT"/usr/lib/gcc/x86_64-linux-gnu/*)

# Debian's gcc searches some of the host's folders even with --sysroot.
exec $cc --sysroot="$SYSROOT" -nostdinc -isystem "$($cc -print-file-name=include)" \
	-isystem "$SYSROOT/usr/include/x86_64-linux-gnu" -isystem "$SYSROOT/usr/include" \
	-B "$libraries" -L "$libraries" -B "$libgcc" -L "$libgcc" -static-libgcc \
	-fno-use-linker-plugin "$@"
