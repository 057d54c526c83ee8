# SPDX-License-Identifier: GPL-2.0-or-later
"""Files that come from a guest, and files that replace others."""

import hashlib
import io
import os
import tarfile
from pathlib import Path

import pytest

from nqlab.base.copies import Copy, unpack
from nqlab.base.errors import InputError
from nqlab.base.publish import publish
from nqlab.guest.job import Job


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


def test_a_copy_s_hash_covers_execute_bits_and_links(tmp_path):
    (file := tmp_path / "a").write_text("text")
    plain = hashlib.sha256(b"/x" + hashlib.sha256(b"text").digest()).hexdigest()
    assert Copy.inward(f"{file}:/x").identity()["sha256"] == plain

    whole = Copy.inward(f"{tmp_path}:/x")
    hashes = [whole.identity()["sha256"]]
    file.chmod(0o755)
    hashes.append(whole.identity()["sha256"])
    for target in "a", "./../" + tmp_path.name + "/a", "/in/the/guest", "/elsewhere":
        (tmp_path / "link").unlink(missing_ok=True)
        (tmp_path / "link").symlink_to(target)
        hashes.append(whole.identity()["sha256"])
    assert len(set(hashes)) == 6


def test_a_file_that_cannot_be_copied_in_is_not_blamed_on_an_option(tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    with pytest.raises(InputError, match=r"^cannot copy .*fifo into the guest"):
        Job("", copies=[Copy.inward(f"{fifo}:/x")]).write_archive(tmp_path / "archive")
