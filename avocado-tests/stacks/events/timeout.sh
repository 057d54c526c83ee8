# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2154 # run.sh sets the variables
#
# Completions are lost. Each such command times out, whichever SQ it is on.

faults=/sys/kernel/debug/fail_io_timeout
echo 500 >/sys/block/nvme0n1/queue/io_timeout
echo 0 >$faults/verbose
echo 100 >$faults/probability
echo 1000 >$faults/times
echo 1 >/sys/block/nvme0n1/io-timeout-fail
sleep 0.2
echo 0 >/sys/block/nvme0n1/io-timeout-fail
until dmesg | grep "timeout, reset controller"; do sleep 0.5; done
progress
echo 30000 >/sys/block/nvme0n1/queue/io_timeout

# Among them is an SQ that no CPU maps to.
dmesg | awk -F 'QID ' -v cpus="$(nproc)" '/timeout/ && $2 + 0 > cpus { found = 1 } END { exit !found }'
