#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Install what the build and the tests need on Debian 12 or 13. This is the only
# step that needs root.
set -eu

packages="bc bison build-essential ca-certificates debian-archive-keyring
	erofs-utils flex git libaio-dev libelf-dev libglib2.0-dev
	libvirt-daemon-driver-qemu libvirt-dev ninja-build patch perl pkgconf python3
	python3-dev python3-venv shellcheck sparse util-linux xz-utils zlib1g-dev"

if [ "$(uname -m)" != x86_64 ] || ! command -v apt-get >/dev/null; then
	echo "nqlab builds on x86-64 Debian 12 or 13" >&2
	exit 1
fi

missing=
for package in $packages; do
	state=$(dpkg-query --show --showformat='${db:Status-Status} ' "$package" 2>/dev/null) || true
	case " $state" in
	*" installed "*) ;;
	*) missing="$missing $package" ;;
	esac
done
[ -n "$missing" ] || exit 0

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
