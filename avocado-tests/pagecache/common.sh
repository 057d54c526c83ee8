# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# What the guest's scripts share. They run in the root cgroup's directory.
set -euo pipefail

MIB=$((1024 * 1024))
cd /sys/fs/cgroup
echo +memory +io >cgroup.subtree_control

# nest CGROUP...: make cgroups that may have children.
nest() {
	for cgroup; do
		mkdir "$cgroup"
		echo +memory +io >"$cgroup/cgroup.subtree_control"
	done
}

# within CGROUP COMMAND...
within() {
	(echo $BASHPID >"$1/cgroup.procs" && exec "${@:2}")
}

# start CGROUP COMMAND...: the same in the background. $! is the command.
start() {
	(echo $BASHPID >"$1/cgroup.procs" && exec "${@:2}") &
}

# fill CGROUP FILE MEBIBYTES
fill() {
	within "$1" dd if=/dev/zero of="$2" bs=1M count="$3" status=none
}

usage() {
	cat "$1/memory.pagecache_usage"
}

# figure CGROUP KEY
figure() {
	sed -n "s/^$2 //p" "$1/memory.pagecache_stat" "$1/memory.events"
}

# expect WHAT VALUE LEAST MOST: the bounds are arithmetic, and may use MIB.
expect() {
	echo "$1: $2"
	(($2 >= $3 && $2 <= $4)) || { echo "expected $3 to $4" && exit 1; }
}
export MIB
