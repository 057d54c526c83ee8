# SPDX-License-Identifier: GPL-2.0-or-later
"""A host whose dpkg lacks some packages."""

import os
import sys

import pytest

from nqlab.base.errors import BuildError
from nqlab.build import ensure
from nqlab.cli.doctor import diagnose

DPKG_QUERY = """#!/bin/sh
case $3 in
flex | ninja-build | libvirt-d*) exit 1 ;;
*) echo "installed " ;;
esac
"""
RUN = "Run: (sudo )?apt-get install --no-install-recommends"


@pytest.fixture(autouse=True)
def bare_host(tmp_path, monkeypatch):
    (tmp_path / "dpkg-query").write_text(DPKG_QUERY)
    (tmp_path / "dpkg-query").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("NQLAB_CACHE", str(tmp_path / "cache"))


def test_a_build_does_not_start(tmp_path):
    with pytest.raises(BuildError, match=f"cannot build qemu: .*{RUN} flex ninja-build\n"):
        ensure("qemu")
    assert not (tmp_path / "cache").exists()


def test_each_use_has_its_own_needs(monkeypatch):
    lacks = diagnose().lacks
    assert "cannot build qemu, kernel, fio, image" in lacks["running"][0]
    assert lacks["building"][0].endswith("recommends flex ninja-build")
    assert lacks["libvirt"][0].endswith("recommends libvirt-daemon-driver-qemu")
    assert lacks["Dask"] == []

    for module in "libvirt", "distributed":
        monkeypatch.setitem(sys.modules, module, None)
    lacks = diagnose().lacks
    assert lacks["libvirt"][0].endswith("libvirt-daemon-driver-qemu libvirt-dev")
    assert "pip install 'libvirt-python>=" in lacks["libvirt"][1]
    assert "pip install 'distributed>=" in lacks["Dask"][0]
