# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2154 # run.sh sets the variables
#
# Each I/O scheduler is switched in and out. Routing resumes afterwards.

for scheduler in mq-deadline kyber none bfq none; do
	echo $scheduler >/sys/block/nvme0n1/queue/scheduler
	progress
done
echo 1 >/sys/kernel/tracing/events/blex/blex_route/enable
progress
echo 0 >/sys/kernel/tracing/events/blex/blex_route/enable
grep -c blex_route /sys/kernel/tracing/trace
