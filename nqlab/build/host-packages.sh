#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
#
# host-packages.sh [--missing] [PURPOSE]...
#
# Install the Debian 12 or 13 packages that are missing for these purposes, by
# default all that "make build" needs. This is the only step that needs root.
# With --missing, only name them: that is how nqlab asks.
set -eu

packages_for() {
	case $1 in
	run)
		echo util-linux
		;;
	build)
		echo bc bison build-essential ca-certificates debian-archive-keyring
		echo erofs-utils flex libaio-dev libelf-dev libglib2.0-dev ninja-build
		echo patch perl pkgconf python3-venv xz-utils zlib1g-dev
		;;
	browser) # the tests load reports in it
		echo chromium fonts-dejavu-core
		;;
	libvirt)
		echo libvirt-daemon-driver-qemu
		;;
	libvirt-python) # pip compiles it
		echo gcc libc6-dev libvirt-dev pkgconf python3-dev
		;;
	test)
		echo gdb git python3 shellcheck sparse
		;;
	test-full)
		echo golang-go # builds actionlint
		echo libvirt-clients libvirt-daemon # for --connect
		;;
	*)
		echo "no packages are listed for $1" >&2
		exit 2
		;;
	esac
}

if [ "$(uname -m)" != x86_64 ] || ! command -v dpkg-query >/dev/null; then
	echo "nqlab builds on x86-64 Debian 12 or 13" >&2
	exit 1
fi

only_name=
if [ "${1-}" = --missing ]; then
	only_name=yes
	shift
fi
[ $# -gt 0 ] || set -- run build libvirt libvirt-python test

missing=
for purpose; do
	packages=$(packages_for "$purpose")
	for package in $packages; do
		state=$(dpkg-query --show --showformat='${db:Status-Status} ' "$package" 2>/dev/null) || true
		case " $state$missing " in
		*" installed "* | *" $package "*) ;;
		*) missing="$missing $package" ;;
		esac
	done
done
[ -n "$missing" ] || exit 0
if [ -n "$only_name" ]; then
	echo "$missing"
	exit
fi

sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
echo "Installing Debian packages${sudo:+ with sudo}:$missing"
if [ -n "$sudo" ] && ! command -v sudo >/dev/null; then
	echo "There is no sudo. As root, run: apt-get install$missing" >&2
	exit 1
fi

# An unrelated source that fails to update need not stop the install.
$sudo apt-get -qq update || true
# shellcheck disable=SC2086 # a list of words
$sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600 \
	install --no-install-recommends $missing
