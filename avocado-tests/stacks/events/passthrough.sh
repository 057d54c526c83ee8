# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2154 # run.sh sets the variables
#
# Commands that bypass the bio layer, through io_uring and through an ioctl.

for class in 1 2; do
	verify passthrough /dev/ng0n2 --ioengine=io_uring_cmd --direct=0 --prioclass=$class \
		--iodepth_batch=4
done
head -c 4096 /dev/urandom >written
ionice -c 1 nvme write "$spare" --block-count=7 --data-size=4096 --data=written --force
nvme read "$spare" --block-count=7 --data-size=4096 --data=read --force
cmp written read
