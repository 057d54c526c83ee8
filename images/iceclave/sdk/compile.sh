#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
#
# compile.sh SOURCE [STEM]
#
# Compile a program twice with the same compiler and options: STEM.wasm is for
# the drive, and STEM.so for the guest's CPU. Without STEM, print the source as
# the two compilations would see it.
set -eu

sdk=$(dirname "$0")
source=$1

compile() {
	clang -O2 -Wall -Werror=implicit-function-declaration -ffreestanding -nostdlibinc \
		-fno-stack-protector -fvisibility=hidden -I "$sdk" "$@"
}
wasm() {
	compile --target=wasm32 "$@"
}
native() {
	compile --target=x86_64-linux-gnu -fPIC -w "$@"
}

if [ $# = 1 ]; then
	wasm -w -E "$source"
	native -E "$source"
	exit
fi

stem=$2
trap 'rm -f "$stem.o" "$stem.runtime.o"' EXIT

# With the stack first, an overflow traps and does not run into the data.
wasm -c -o "$stem.o" "$source"
wasm -c -o "$stem.runtime.o" "$sdk/runtime.c"
wasm-ld --fatal-warnings --no-entry --export=run --stack-first -z stack-size=1048576 \
	--strip-all -o "$stem.wasm" "$stem.o" "$stem.runtime.o"

native -c -o "$stem.o" "$source"
native -c -o "$stem.runtime.o" "$sdk/runtime.c"
ld.lld --shared --no-undefined -z noexecstack --strip-all \
	-o "$stem.so" "$stem.o" "$stem.runtime.o"
