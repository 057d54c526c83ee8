# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2154 # run.sh sets the variables
#
# A namespace that is in use is detached and attached again.

verify before "$spare" --do_verify=0
goal=$(($(reads "$spare") + 100))
verify doomed "$spare" --offset=1m --rw=randread --verify=0 --time_based --runtime=1h 2>/dev/null &
doomed=$!
until (($(reads "$spare") > goal)); do sleep 0.02; done

nvme detach-ns /dev/nvme0 --namespace-id=2 --controllers=0
if wait $doomed; then exit 1; fi
progress
[[ ! -e $spare ]]

nvme attach-ns /dev/nvme0 --namespace-id=2 --controllers=0
wait_for "$spare"
verify before "$spare" --verify_only
