#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-or-later
#
# The cgroup files, by hand, on a file system at /mnt/nvme0n1.
# shellcheck source=avocado-tests/pagecache/common.sh
. "${0%/*}/common.sh"
disk=/mnt/nvme0n1

# The first to run a program pays for its pages.
dd if=/dev/zero of=$disk/first count=1 status=none
nest parent
mkdir parent/a parent/b
[[ $(cat parent/a/memory.pagecache_{limit,weight}) == $'max\n100' ]]

fill parent/a $disk/a 8
fill parent/b $disk/b 4
fill parent/b /tmp/shmem 4
expect "usage while nothing is set" "$(usage parent/a)" 8*MIB 8*MIB+65536
expect "a parent's, without tmpfs" "$(usage parent)" 12*MIB 12*MIB+65536

for wrong in "" -1 1x 1.5M "1M 2M" none; do
	! echo "$wrong" 2>/dev/null >parent/memory.pagecache_limit || exit 1
done
for wrong in "" 0 -1 10001 1x; do
	! echo "$wrong" 2>/dev/null >parent/a/memory.pagecache_weight || exit 1
done
echo 1G >parent/memory.pagecache_limit
expect "a limit with a suffix" "$(cat parent/memory.pagecache_limit)" 1024*MIB 1024*MIB

echo 2048K >parent/a/memory.pagecache_limit
expect "dirty pages under a lowered limit" "$(usage parent/a)" MIB 2*MIB
fill parent/b $disk/b2 4
fill parent/a $disk/a2 16
sync $disk/a2
expect "KiB left dirty by a neighbour" "$(sed -n 's/^Dirty: *\(.*\) kB/\1/p' /proc/meminfo)" 3072 5120
rm $disk/{a2,b2}
echo 0 >parent/a/memory.pagecache_limit
expect "under a limit of 0" "$(usage parent/a)" 0 65536
echo max >parent/a/memory.pagecache_limit

echo 300 >parent/b/io.weight
expect "the weight follows io.weight" "$(cat parent/b/memory.pagecache_weight)" 300 300
echo 7 >parent/b/memory.pagecache_weight
expect "unless it is set" "$(cat parent/b/memory.pagecache_weight)" 7 7
echo default >parent/b/memory.pagecache_weight

echo 16M >parent/memory.pagecache_limit
start parent/b sleep infinity
fill parent/b $disk/b 24
fill parent/a $disk/a 24
expect "a parent's peak" "$(figure parent peak)" 15*MIB 16*MIB
expect "the lighter child, which wrote last" "$(usage parent/a)" 3*MIB 5*MIB
expect "the heavier" "$(usage parent/b)" 11*MIB 13*MIB

kill $!
wait
rmdir parent/b
expect "a parent's usage, with a removed child's" "$(usage parent)" 15*MIB 16*MIB
fill parent/a $disk/a 24
expect "which goes first" "$(usage parent/a)" 15*MIB 16*MIB
expect overruns "$(figure parent overruns)" 0 0
