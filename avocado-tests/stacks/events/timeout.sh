# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2154 # run.sh sets the variables
#
# Completions are lost. Each such command times out, whichever SQ it is on.

faults=/sys/kernel/debug/fail_io_timeout

resets() {
	dmesg | awk '/timeout, reset controller/ { count++ } END { print count + 0 }'
}

lose_completions() {
	local before
	before=$(resets)
	echo 1000 >$faults/times
	echo 1 >/sys/block/nvme0n1/io-timeout-fail
	sleep 0.2
	echo 0 >/sys/block/nvme0n1/io-timeout-fail
	until (($(resets) > before)); do sleep 0.5; done
	progress
}

timed_out_on_unmapped_sq() {
	dmesg | awk -F 'QID ' -v cpus="$(nproc)" '/timeout/ && $2 + 0 > cpus { found = 1 } END { exit !found }'
}

echo 500 >/sys/block/nvme0n1/queue/io_timeout
echo 0 >$faults/verbose
echo 100 >$faults/probability
# Only the first command to time out is logged, and it need not be on an SQ that no CPU maps to.
for _ in {1..8}; do
	lose_completions
	if timed_out_on_unmapped_sq; then break; fi
done
echo 30000 >/sys/block/nvme0n1/queue/io_timeout
timed_out_on_unmapped_sq
