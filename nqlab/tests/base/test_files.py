# SPDX-License-Identifier: GPL-2.0-or-later
"""Files that come from a guest, and files that replace others."""

import io
import tarfile
from pathlib import Path

import pytest

from nqlab.base.copies import unpack
from nqlab.base.publish import publish


def test_an_archive_stays_in_its_folder(tmp_path):
    (tmp_path / "vm").mkdir()
    with tarfile.open(tmp_path / "vm/files", "w") as archive:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        archive.addfile(link)
        for name in "../up", f"{tmp_path}/absolute", "link/through", "a/fine":
            archive.addfile(tarfile.TarInfo(name), io.BytesIO())
    into = unpack(tmp_path / "vm/files")
    made = {file for file in tmp_path.rglob("*") if file.is_file()}
    assert made == {tmp_path / "vm/files", into / "link/through", into / "a/fine"}


def test_nothing_is_replaced_unless_all_can_be_written(tmp_path):
    (tmp_path / "first").write_text("earlier")
    with pytest.raises(FileNotFoundError):
        publish({tmp_path / "first": "later", tmp_path / "second": Path("nowhere")})
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"first": "earlier"}
