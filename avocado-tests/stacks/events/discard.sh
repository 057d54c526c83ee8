# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2154 # run.sh sets the variables
#
# Discard and Write Zeroes take effect, and leave their neighbours alone.

verify neighbour "$spare" --offset=2m --do_verify=0
for how in --force --zeroout; do
	head -c 2M /dev/urandom | dd of="$spare" bs=1M iflag=fullblock oflag=direct status=none
	blkdiscard --quiet --force $how --length=2M --step=64k "$spare"
	dd if="$spare" bs=1M count=2 iflag=direct status=none | cmp --bytes=2M - /dev/zero
done
verify neighbour "$spare" --offset=2m --verify_only
