# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2154 # run.sh sets the variables
#
# Controller resets, one of which changes the number of queues in the groups.

for poll_queues in 1 2 1; do
	echo $poll_queues >/sys/module/nvme/parameters/poll_queues
	echo 1 >/sys/class/nvme/nvme0/reset_controller
	progress
done
dmesg | grep "/0/2 default/read/poll queues"
grep TAG_QUEUE_SHARED /sys/kernel/debug/block/nvme0n1/hctx0/flags
