#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
#
# In a long-lived guest, each injected tenant has a conductor and a folder of its
# own. Requests go into the FIFO "control", and answers come out in "samples".
#
#   start NAME          with the tenant's files as a tar archive on standard input
#   stop NAME
#   ionice NAME WORD CLASS
#   sample              a line for each tenant: NAME STATE PID IONICE DETAIL
#
# Status 2 is the user's mistake, and 3 a failure.
set -eu

home=/run/nqlab/live
verb=$1
mkdir -p $home
cd $home

alive() {
	[ -p "$1/control" ] && [ ! -e "$1/status" ]
}

fail() {
	echo "$2" >&2
	exit "$1"
}

tell() {
	echo "$2" 1<>"$1/control"
}

pause() {
	sleep 0.01
}

last_words() {
	cat "$1/log" "$1"/output/*.log 2>/dev/null | tail -n 5
}

sample() {
	line=
	{
		flock 3
		cat <&3 >/dev/null
		tell "$1" sample
		until read -r part <&3; do
			line=$line$part
			alive "$1" || return 1
			pause
		done
	} 3<"$1/samples"
	line=$line$part
	case $line in '{"ns"'*) ;; *) return 1 ;; esac
}

describe() {
	read -r pid <"$1/pid"
	read -r ionice <"$1/ionice"
	if alive "$1" && [ ! -s "$1/samples" ]; then
		echo "$1 starting $pid $ionice"
	elif alive "$1" && sample "$1"; then
		echo "$1 running $pid $ionice $line"
	elif grep -qs '^[1-9]' "$1/status"; then
		echo "$1 failed $pid $ionice $(last_words "$1" | head -n 1)"
	else
		echo "$1 ended $pid $ionice"
	fi
}

case $verb in
start)
	exec 9>.lock
	flock 9
	! alive "$2" || fail 2 "tenant $2 is already running"
	rm -rf "./$2"
	mkdir "$2"
	tar -xC "$2"
	setsid --fork sh "$0" conduct "$2" >/dev/null 2>&1
	until [ -p "$2/control" ] || [ -e "$2/status" ]; do pause; done
	flock --unlock 9
	while alive "$2" && [ ! -s "$2/samples" ]; do pause; done
	if grep -qs '^[1-9]' "$2/status"; then
		words=$(last_words "$2")
		rm -rf "./$2"
		fail 3 "tenant $2 failed:
$words"
	fi
	;;
conduct)
	exec 9>&-
	folder=$home/$2
	mkfifo "$folder/fifo"
	exec <>"$folder/fifo"
	echo sample >&0
	cd /root
	status=0
	# shellcheck disable=SC2016 # for the inner shell
	sh -c 'echo $$ >"$0/pid"; mv "$0/fifo" "$0/control"; exec conduct "$0/plan" "$0/samples"' \
		"$folder" >"$folder/fio.json" 2>"$folder/log" || status=$?
	echo $status >"$folder/status.new"
	mv "$folder/status.new" "$folder/status"
	;;
stop)
	[ -p "$2/control" ] || fail 2 "tenant $2 is not running"
	! alive "$2" || kill "$(cat "$2/pid")" || true
	while alive "$2"; do pause; done
	rm -rf "./$2"
	;;
ionice)
	alive "$2" || fail 2 "tenant $2 is not running"
	tell "$2" "ionice 0 $4"
	echo "$3" >"$2/ionice.new"
	mv "$2/ionice.new" "$2/ionice"
	;;
sample)
	for name in *; do
		# It may be stopped meanwhile.
		[ ! -p "$name/control" ] || (describe "$name") 2>/dev/null || true
	done
	;;
esac
