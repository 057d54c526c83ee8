#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-or-later
#
# stress.sh KIND: what could deadlock at a small limit, or lose data. KIND is the
# file system at /mnt/nvme0n1.
# shellcheck source=avocado-tests/pagecache/common.sh
. "${0%/*}/common.sh"
disk=/mnt/nvme0n1

verified() {
	fio --verify=crc32c --verify_fatal=1 --verify_state_save=0 --disk_util=0 --thread \
		--directory=$disk --size=3m --output=/dev/null "$@"
}
export -f verified
export disk

# The first to run a program pays for its pages.
verified --name=first --rw=write --size=8k
nest top
mkdir top/{a,b}
echo 2M >top/memory.pagecache_limit
echo 512K >top/a/memory.pagecache_limit
echo 300 >top/b/memory.pagecache_weight

start top/a bash -c 'verified --name=large --rw=write --bs=3m \
	--name=mapped --ioengine=mmap --rw=randwrite --bs=16k --size=1m'
within top/b bash -c 'verified --name=ring --ioengine=io_uring --iodepth=8 --rw=write --bs=64k \
	--name=partial --rw=randwrite --bs=3k --size=1536k --fsync=64 \
	--name=raw --directory=/dev --filename=nvme0n2 --ioengine=libaio --rw=write --bs=256k'
wait $!
# Btrfs locks up to 2 MiB for one write, and its metadata cannot be evicted at will.
expect "the peak on $1" "$(figure top peak)" MIB "$([[ $1 == btrfs ]] && echo 5 || echo 2)*MIB+65536"

echo "metadata, and a loop device"
mkdir $disk/many
within top/a bash -c "for n in {1..300}; do echo \$n >$disk/many/\$n; done"
truncate -s 8M $disk/image
loop=$(losetup --find --show $disk/image)
within top/a dd if=/dev/zero of="$loop" bs=1M count=4 conv=fsync status=none
losetup -d "$loop"

echo "more locked pages than the limit"
within top/a /tmp/lock $disk/large.0.0

echo "a writer that waits for a slow drive can be killed"
mkdir top/slow
echo 1M >top/slow/memory.pagecache_limit
echo "$(cat /sys/block/nvme0n1/dev) wbps=65536" >top/slow/io.max
start top/slow dd if=/dev/zero of=$disk/slow bs=1M count=8 status=none
until (($(figure top/slow writeback_wait_usec) > 20000)); do sleep 0.02; done
began=${EPOCHREALTIME/./}
kill -KILL $!
wait $! || true
expect "microseconds to die" $((${EPOCHREALTIME/./} - began)) 0 100000
echo "$(cat /sys/block/nvme0n1/dev) wbps=max" >top/slow/io.max

echo "settings change and cgroups go under load"
start top/b dd if=/dev/zero of=$disk/rival bs=64k status=none
for round in 1 2 3; do
	mkdir top/brief
	echo "$round" >top/brief/memory.pagecache_weight
	start top/brief dd if=/dev/zero of=$disk/brief bs=64k status=none
	until (($(figure top/brief token_wait_usec))); do sleep 0.005; done
	echo 256K >top/brief/memory.pagecache_limit
	echo $! >top/a/cgroup.procs
	rmdir top/brief
	kill $!
	wait $! || true
done
expect "OOM kills" "$(figure top oom_kill)" 0 0
echo -memory >top/cgroup.subtree_control
echo max >top/memory.pagecache_limit
echo 1 >top/cgroup.kill
wait
rmdir top/{a,b,slow} top
sync
