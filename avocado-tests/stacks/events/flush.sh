# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2154 # run.sh sets the variables
#
# Flushes and FUA writes from both classes, alone and in batches.

flushes() { awk '{ print $16 }' /sys/block/nvme0n2/stat; }
before=$(flushes)
for class in 1 2; do
	verify flush "$spare" --prioclass=$class --fsync=2 --numjobs=2 --offset_increment=1m
	verify fua "$spare" --prioclass=$class --sync=dsync --iodepth_batch=4
done
(($(flushes) > before + 10))
