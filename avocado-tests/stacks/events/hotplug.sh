# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2154 # run.sh sets the variables
#
# Every CPU that can goes offline, with its interrupts and its tenants, and returns.

for state in 0 1; do
	for online in /sys/devices/system/cpu/cpu[1-9]*/online; do
		echo $state >"$online"
		progress
	done
done
