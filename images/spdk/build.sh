#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
#
# SPDK's perf and identify, and our fio with SPDK's plugin linked in. All are
# static, and only the libraries that they need are compiled.
set -eu

refuse() {
	echo "$*" >"$OUT/refused"
	exit 1
}

# Print the first of these directories that has a Makefile. SPDK has moved its programs.
first_of() {
	for folder; do
		[ ! -f "$SRC/$folder/Makefile" ] || { echo "$SRC/$folder" && return; }
	done
	refuse "the tarball has no $1; it must hold one directory, with SPDK 20.07 or later"
}

perf=$(first_of app/spdk_nvme_perf examples/nvme/perf)
identify=$(first_of app/spdk_nvme_identify examples/nvme/identify)
plugin=$(first_of app/fio/nvme examples/nvme/fio_plugin)
[ -f "$SRC/dpdk/meson.build" ] ||
	refuse "the tarball has no DPDK, since GitHub's archives leave out submodules;" \
		"run 'git clone --recurse-submodules' on SPDK, and pack that directory with tar"

if ! cmp -s "$RECIPE/requirements.txt" "$WORK/python/requirements.txt"; then
	"$PYTHON" -m venv --clear "$WORK/python"
	"$WORK/python/bin/pip" install --require-hashes -r "$RECIPE/requirements.txt"
	cp "$RECIPE/requirements.txt" "$WORK/python"
fi
export PATH="$RECIPE/tools:$WORK/python/bin:$PATH" CC=spdk-gcc GIT_DIR=/nonexistent

# The sysroot has the intrinsics of another gcc, which the host's may be unable to compile.
mkdir -p "$WORK/intrinsics"
cp -p "$(x86_64-linux-gnu-gcc -print-file-name=include)"/*intrin.h "$WORK/intrinsics"

# The time of extraction tells make that the plugin is out of date.
mkdir -p "$WORK/fio"
tar --extract --touch --file="$FIO/kit.tar" --directory="$WORK/fio"

# A newer SPDK may lack some of these options.
options=
for option in disable-tests disable-unit-tests without-isal without-vhost without-virtio \
	without-nvme-cuse without-fsdev without-aio-fsdev; do
	! grep -q -e "--$option)" "$SRC/configure" || options="$options --$option"
done

cd "$SRC"
configuration="$options $SYSROOT $(cat "$RECIPE/../guest-cc.sh" "$RECIPE"/tools/* | cksum)"
if [ "$(cat "$WORK/configured" 2>/dev/null)" != "$configuration" ]; then
	rm -rf dpdk/build-tmp
	find . -name '*.o' -delete
	# shellcheck disable=SC2086 # a list of words
	./configure $options --target-arch=nehalem --with-fio="$WORK/fio"
	echo "$configuration" >"$WORK/configured"
fi
make build_dir include/spdk/config.h
make -j "$JOBS" -C dpdkbuild

# Run a target of link.mk for the program in directory $1.
make_in() {
	folder=$1
	shift
	make -s -j "$JOBS" -C "$folder" -f Makefile -f "$WORK/link.mk" "$@"
}
cp "$RECIPE/link.mk" "$WORK"
for folder in "$perf" "$identify" "$plugin"; do
	make_in "$folder" list-libraries
done | tr ' ' '\n' | sort -u | while read -r library; do
	makefile=$(grep -rlE --include=Makefile "^LIBNAME *:?= *$library\$" lib module)
	make -j "$JOBS" -C "${makefile%/*}" CCAR=x86_64-linux-gnu-ar
done

# The objects are named relative to SPDK's programs, whatever the cache's path holds.
for name in fio-engine poll; do
	spdk-gcc -O2 -Wall -D_GNU_SOURCE -include "$WORK/fio/config-host.h" -I "$WORK/fio" \
		-c "$RECIPE/guest/$name.c" -o "build/$name.o"
done
cp "$WORK/fio/whole.o" build/fio.o
objects="\$(SPDK_ROOT_DIR)/build"

bin=$OUT/root/usr/bin libexec=$OUT/root/usr/libexec/spdk
mkdir -p "$bin" "$libexec"
PROGRAM=$libexec/spdk_nvme_perf make_in "$perf" static EXTRA="$objects/poll.o"
PROGRAM=$libexec/spdk_nvme_identify make_in "$identify" static EXTRA="$objects/poll.o"
PROGRAM=$bin/fio make_in "$plugin" static \
	EXTRA="$objects/fio.o $objects/fio-engine.o $objects/poll.o"
install "$RECIPE/guest/spdk-setup" "$bin"
for name in spdk_nvme_perf spdk_nvme_identify; do
	install "$RECIPE/guest/launch" "$bin/$name"
done
