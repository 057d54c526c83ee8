# SPDX-License-Identifier: GPL-2.0-or-later
"""What libvirt has learnt of each QEMU, handed from one embedded driver to the next.

Asking QEMU again takes a third of a boot. libvirt checks that an answer still holds. The
files are copied, since two drivers that wrote to one folder could fail each other.
"""

import shutil
from contextlib import suppress
from pathlib import Path

from nqlab.base.paths import cache
from nqlab.base.publish import publish
from nqlab.vm.libvirt.files import LIBVIRT_ROOT

KEPT = 8


def _in_vm(folder: Path) -> Path:
    return folder / LIBVIRT_ROOT / "cache" / "qemu" / "capabilities"


def copy_to_vm(folder: Path) -> None:
    _in_vm(folder).mkdir(parents=True)
    with suppress(OSError):
        files = sorted((cache() / "libvirt").glob("*.xml"), key=lambda file: file.stat().st_mtime)
        for file in files[-KEPT:]:
            shutil.copy2(file, _in_vm(folder))
        for file in files[:-KEPT]:
            file.unlink()


def copy_to_cache(folder: Path) -> None:
    with suppress(OSError):
        for file in _in_vm(folder).glob("*.xml"):
            kept = cache() / "libvirt" / file.name
            if not kept.exists() or kept.stat().st_mtime < file.stat().st_mtime:
                publish({kept: file.read_text()})
