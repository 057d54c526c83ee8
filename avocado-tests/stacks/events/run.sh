#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-or-later
#
# run.sh EVENT...: in the guest, let each EVENT.sh happen while tenants of both
# classes write and verify. Then look for stuck I/O and leaks. The host looks for
# kernel warnings.
set -euo pipefail
trap 'echo "failed at ${BASH_SOURCE[0]}:$LINENO: $BASH_COMMAND" >&2' ERR
shopt -s inherit_errexit
set -E

disk=/dev/nvme0n1
# shellcheck disable=SC2034 # the events use it
spare=/dev/nvme0n2
blex=/sys/kernel/debug/blex/nvme0

# verify NAME DEVICE [OPTION]...: write a region and read it back
verify() {
	fio --disk_util=0 --name="$1" --filename="$2" --thread --direct=1 --ioengine=libaio --iodepth=8 \
		--rw=randwrite --bs=4k --size=256k --verify=crc32c --verify_fatal=1 \
		--verify_state_save=0 --allow_file_create=0 --output="/tmp/$1.log" "${@:3}"
}

reads() {
	local count
	read -r count _ <"/sys/block/${1#/dev/}/stat"
	echo "$count"
}

# Wait until the load on $disk has verified some more of its data.
progress() {
	local goal=$(($(reads $disk) + 100))
	until (($(reads $disk) >= goal)); do
		kill -0 "$load"
		sleep 0.02
	done
}

# A stack that holds requests back gets enough bulk that it does so during each event.
start_load() {
	local bulk=()
	if grep -q held= $blex/state; then
		bulk=(--name=bulk --rw=randread --verify=0 --bs=32k --iodepth=64 --numjobs=1 --offset=16m)
	fi
	rm -f /tmp/stop
	fio --trigger-file=/tmp/stop --disk_util=0 --exitall_on_error \
		--output=/tmp/load.log --thread --direct=1 \
		--filename=$disk --allow_file_create=0 --ioengine=libaio --iodepth=8 \
		--rw=randwrite --size=256k --offset_increment=1m --numjobs=4 --time_based \
		--runtime=1h --verify=crc32c --verify_fatal=1 --verify_state_save=0 \
		--name=L --prioclass=1 --bs=4k \
		--name=T --bsrange=4k-16k --offset=8m --fsync=6 "${bulk[@]}" &
	load=$!
	progress
	while ((${#bulk[@]})) && grep -q held=0 $blex/state; do progress; done
}

stop_load() {
	progress
	touch /tmp/stop
	wait "$load"
}

wait_for() {
	until [[ -e $1 ]]; do sleep 0.01; done
}

# Nothing is in flight, every tenant is a live thread, and every claim is a tenant's.
check_idle() {
	sleep 1
	awk '$1 + $2 { exit 1 }' /sys/block/nvme0n*/inflight
	awk '!/ in_flight=0 / { print; exit 1 }' $blex/queues
	awk '/(outstanding|held)=[^0]/ { print; exit 1 }' $blex/queues $blex/state
	local claims=0 pid outlier
	while read -r pid _ _ _ _ outlier _; do
		[[ -d /proc/${pid#pid=} ]]
		claims=$((claims + 1 + (${outlier#outlier_sq=} != 0)))
	done <$blex/tenants
	awk -F ' tenants=' -v claims=$claims '{ sum += $2 } END { exit sum != claims }' $blex/queues
}

for event; do
	echo "event: $event"
	echo >/sys/kernel/tracing/trace
	start_load
	# shellcheck source=/dev/null
	source "${0%/*}/$event.sh"
	stop_load
	check_idle
done

if [[ -e /sys/kernel/debug/kmemleak ]]; then
	# It reports an object that is 5 s old and that two scans find unchanged.
	for _ in 1 2; do
		sleep 6
		echo scan >/sys/kernel/debug/kmemleak
	done
	awk '{ print } END { exit NR > 0 }' /sys/kernel/debug/kmemleak
fi
echo survived
