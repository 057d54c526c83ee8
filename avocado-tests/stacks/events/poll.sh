# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2154 # run.sh sets the variables
#
# Polled I/O stays on the poll queue, so the routed SQs see none of it.

kill -STOP "$load"
sleep 0.2
before=$(cut -d ' ' -f 4 "$blex/queues")
# Each poll is emulated, so the requests are few.
verify polled "$spare" --ioengine=io_uring --hipri --prioclass=1 --size=32k
[[ $(cut -d ' ' -f 4 "$blex/queues") == "$before" ]]
kill -CONT "$load"
verify polled "$spare" --ioengine=io_uring --hipri --size=32k
