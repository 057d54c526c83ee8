#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
#
# The guest's root file system. See docs/building.md for the environment of a
# recipe.
set -eu

root=$WORK/root
rm -rf "$root"
cp -al "$PACKAGES" "$root"
rm -rf "$root/usr/share/doc" "$root/usr/share/info" "$root/usr/share/locale" \
	"$root/usr/share/man" "$root"/usr/lib/*/gconv

# Copy modes as git knows them, whatever the umask of the checkout.
cp -r --remove-destination "$RECIPE/overlay/." "$root"
(cd "$RECIPE/overlay" && find . -print0) | (cd "$root" && xargs -0 chmod u=rwX,go=rX)
install "$FIO/fio" "$root/usr/bin/fio"
ln -s gawk "$root/usr/bin/awk"
for addon in $ADDONS; do
	cp -r --remove-destination "$(printenv "$addon")/root/." "$root"
done

compile() {
	program=$1
	shift
	"$RECIPE/guest-cc.sh" -O2 -Wall -Wextra -D_GNU_SOURCE= -s -Wl,--build-id=none \
		-o "$root/usr/sbin/$program" "$@"
}
for name in agent churn load-policy; do
	compile "$name" -static "$RECIPE/$name.c"
done
for name in conduct init; do
	compile "$name" -static "$RECIPE/$name"/*.c
done
# For the initramfs of a kernel of the user's.
cp "$root/usr/sbin/init" "$OUT"
compile as-tenant -static "$RECIPE/as-tenant.c" "$RECIPE/conduct/cgroup.c"
for name in latencies mailserver; do
	compile "$name" -static "$RECIPE/apps/$name.c" "$RECIPE/apps/app.c"
done
# It opens RocksDB's library, and so must share the guest's libc with it.
compile ycsb "$RECIPE/apps/ycsb.c" "$RECIPE/apps/app.c" -lm

# mkfs.erofs is in sbin on some releases, which an ordinary user's PATH lacks.
PATH=$PATH:/usr/sbin mkfs.erofs --quiet --all-root -x-1 -T0 \
	-U 6e716c61-6200-4000-8000-000000000000 "$OUT/root.img" "$root"
# An NVDIMM is a whole number of huge pages.
truncate --size=%2M "$OUT/root.img"
