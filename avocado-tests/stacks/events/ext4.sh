# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2154 # run.sh sets the variables
#
# Files are written and synced on ext4, and are whole after a remount.

files() {
	fio --name=files --directory=/mnt --thread --numjobs=2 --nrfiles=4 --size=256k --bs=8k \
		--rw=randwrite --fsync=4 --verify=crc32c --verify_fatal=1 --verify_state_save=0 \
		--output=/tmp/files.log "$@"
}
mkfs.ext4 -q -F -b 4096 "$spare" 16m
mount "$spare" /mnt
files --do_verify=0
umount /mnt
e2fsck -fn "$spare"
mount "$spare" /mnt
files --verify_only
umount /mnt
