# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2154 # run.sh sets the variables
#
# The PCI function is removed and found again. What was written is still there.

verify before "$spare" --do_verify=0
echo 1 >/sys/class/nvme/nvme0/device/remove
# Its writes fail, and its reads come back empty, which fio calls bad data.
if wait "$load"; then
	echo "the load did not notice" >&2
	exit 1
fi
until [[ ! -e $blex ]]; do sleep 0.01; done

echo 1 >/sys/bus/pci/rescan
wait_for "$spare"
verify before "$spare" --verify_only
start_load
