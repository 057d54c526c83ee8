# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2154 # run.sh sets the variables
#
# Tenants want more tags than their SQ has, with and without waiting for one.

depth=$(($(</sys/block/nvme0n2/mq/0/nr_tags) * 3))
for engine in libaio io_uring; do
	verify greedy "$spare" --ioengine=$engine --iodepth=$depth --iodepth_batch=16 --size=1m \
		--numjobs=2 --offset_increment=1m
done
