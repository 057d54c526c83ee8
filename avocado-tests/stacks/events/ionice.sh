# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2154 # run.sh sets the variables
#
# The ionice of every tenant changes every 10 us.

events=/sys/kernel/tracing/events/blex/blex_route
threads=("/proc/$load/task/"*)
echo 1 >$events/enable
churn ionice 10 5000 "${threads[@]##*/}"
echo 0 >$events/enable

# Only T-tenants have requests this large, and they have been in both groups.
awk '/bytes=(8192|12288|16384) / { seen[$NF] = 1 } END { exit !(seen["high"] && seen["low"]) }' \
	/sys/kernel/tracing/trace
