#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
#
# The guest's side of IceClave: the library, the command and the shipped programs.
set -eu

usr=$OUT/root/usr
mkdir -p "$usr/bin" "$usr/include" "$usr/lib/iceclave"
install -m 644 "$RECIPE/lib/iceclave.h" \
	"$RECIPE/../../qemu/overlay/include/hw/nvme/iceclave-abi.h" "$usr/include"

compile() {
	"$RECIPE/../guest-cc.sh" -O2 -Wall -Wextra -D_GNU_SOURCE= -I "$usr/include" "$@"
}
for name in commands input; do
	compile -fPIC -c -o "$WORK/$name.o" "$RECIPE/lib/$name.c"
done
x86_64-linux-gnu-ar rcsD "$usr/lib/libiceclave.a" "$WORK/commands.o" "$WORK/input.o"

# It opens a program's native code, and so cannot be static.
compile -s -Wl,--build-id=none -o "$usr/bin/iceclave" "$RECIPE"/tool/*.c \
	"$usr/lib/libiceclave.a" -l:liburing.a

for source in "$RECIPE"/programs/*.c; do
	sh "$RECIPE/sdk/compile.sh" "$source" "$usr/lib/iceclave/$(basename "$source" .c)"
done
chmod -R u=rwX,go=rX "$OUT/root"
