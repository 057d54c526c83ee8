# SPDX-License-Identifier: GPL-2.0-or-later
"""A source that is pinned as a directory in another project's tarball, as SPDK's is."""

import io
import tarfile

import pytest

from nqlab.base.hashing import files_under, sha256_of
from nqlab.build import sources
from nqlab.build.recipe import Pin
from nqlab.build.steps import Steps


def tarball(file, *names):
    with tarfile.open(file, "w") as archive:
        for name in names:
            archive.addfile(tarfile.TarInfo(name), io.BytesIO())
    return file


@pytest.mark.parametrize("given", ["pinned", "own"])
def test_only_the_project_is_unpacked(tmp_path, monkeypatch, given):
    pinned = tarball(tmp_path / "pinned", "c/README", "c/src/spdk/lib/a.c", "c/x/src/spdk/b.c")
    tarball(tmp_path / "own", "spdk-26/lib/a.c")
    pin = Pin(package="c", series="1", version="1", sha256=sha256_of(pinned), bundled="src/spdk")
    monkeypatch.setenv("NQLAB_SPDK_TARBALL", str(tmp_path / given))
    (into := tmp_path / "into").mkdir()
    sources.unpack_source(pin, into, Steps(tmp_path / "log", 0))
    assert files_under(into) == [into / "lib/a.c"]
