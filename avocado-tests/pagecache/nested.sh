#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Weights at two levels: pair and single share 1:1, and the pair's halves 1:3.
# shellcheck source=avocado-tests/pagecache/common.sh
. "${0%/*}/common.sh"
disk=/mnt/nvme0n1

nest pair
mkdir single pair/{light,heavy}
echo 100 >single/memory.pagecache_weight
echo 300 >pair/heavy/memory.pagecache_weight
# cat copies with one copy_file_range(). It pays for its reads too.
truncate -s 512M $disk/source
start pair/light cat $disk/source >$disk/light
for cgroup in single pair/heavy; do
	start "$cgroup" dd if=/dev/zero of="$disk/${cgroup#*/}" bs=64k status=none
done
sleep 0.05
before=$(stat -c %s $disk/{single,light,heavy})
sleep 0.1
after=$(stat -c %s $disk/{single,light,heavy})
echo 1 | tee {single,pair}/cgroup.kill >/dev/null

mapfile -t from <<<"$before"
mapfile -t to <<<"$after"
single=$((to[0] - from[0]))
expect "light, in thousandths of single" $(((to[1] - from[1]) * 2000 / single)) 225 275
expect "heavy, likewise" $(((to[2] - from[2]) * 1000 / single)) 675 825
