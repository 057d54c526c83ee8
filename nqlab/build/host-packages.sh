#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
#
# host-packages.sh [--missing] [PURPOSE]...
#
# Install the Debian or Ubuntu packages that are missing for these purposes, by
# default all that "make build" needs. This is the only step that needs root.
# With --missing, only name them: that is how nqlab asks.
set -eu

packages_for() {
	case $1 in
	run)
		echo util-linux
		# The guest's own fio checks a scenario's options on the host.
		[ "$machine" = x86_64 ] || echo qemu-user
		;;
	build)
		echo bc bison build-essential ca-certificates debian-archive-keyring
		echo erofs-utils flex kmod libelf-dev libglib2.0-dev ninja-build pahole patch
		echo perl pkgconf python3-venv xz-utils zlib1g-dev
		echo python-apt-common # names a Debian mirror where apt has none
		[ "$machine" = x86_64 ] || echo gcc-x86-64-linux-gnu
		;;
	iceclave) # compiles programs to WebAssembly
		echo clang lld
		;;
	spdk) # needs no more than any build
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
		echo mmdebstrap podman runc uidmap # for the Containerfile
		echo gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user # for arm64
		;;
	*)
		echo "no packages are listed for $1" >&2
		exit 2
		;;
	esac
}

machine=$(uname -m)
case $machine:$(command -v dpkg-query) in
x86_64:?* | aarch64:?*) ;;
*)
	echo "nqlab builds on Debian or Ubuntu, on x86-64 or arm64; elsewhere use its Containerfile" >&2
	exit 1
	;;
esac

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
echo "Installing packages${sudo:+ with sudo}:$missing"
if [ -n "$sudo" ] && ! command -v sudo >/dev/null; then
	echo "There is no sudo. As root, run: apt-get install$missing" >&2
	exit 1
fi

# An unrelated source that fails to update need not stop the install.
$sudo apt-get -qq update || true
# shellcheck disable=SC2086 # a list of words
$sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600 \
	install --no-install-recommends $missing
