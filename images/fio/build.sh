#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
#
# A static fio: Debian's loads some sixty libraries, which takes seconds under
# emulation. Optional features are off so that the host cannot change the result.
set -eu

# configure would split a compiler's path at its spaces.
PATH=$RECIPE/..:$PATH
options="--cc=guest-cc.sh --build-static
	--disable-native --disable-lex --disable-numa
	--disable-rdma --disable-rados --disable-rbd --disable-http --disable-gfapi
	--disable-pmem --disable-libnfs --disable-libzbc --disable-xnvme
	--disable-libblkio --disable-dfs --disable-tcmalloc --disable-isal"

cd "$SRC"
configuration="$options $SYSROOT $(cksum <"$RECIPE/../guest-cc.sh")"
if [ "$(cat "$WORK/configured" 2>/dev/null)" != "$configuration" ]; then
	find . -name '*.[od]' -delete
	# shellcheck disable=SC2086 # a list of words
	./configure $options
	echo "$configuration" >"$WORK/configured"
fi
make -j "$JOBS" fio
x86_64-linux-gnu-strip --remove-section=.note.gnu.build-id -o "$OUT/fio" fio

# What another engine is compiled against and linked with; see images/spdk/.
# shellcheck disable=SC2016 # make's variable
objects=$(make -s --eval 'objects: ; @echo $(FIO_OBJS)' objects)
# shellcheck disable=SC2086 # a list of words
x86_64-linux-gnu-ld --relocatable --strip-debug -o whole.o $objects
find . -name '*.h' -o -name whole.o | sort | tar --create --file="$OUT/kit.tar" \
	--files-from=- --mtime=@0 --owner=0 --group=0 --numeric-owner --mode=644
