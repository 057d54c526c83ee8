# SPDX-License-Identifier: GPL-2.0-or-later
"""Share libvirt's cache of QEMU capabilities among the embedded drivers of different VMs.

Probing QEMU again takes a third of the boot time. libvirt checks that a cached file is still
valid. The files are copied, since two drivers that wrote to one directory could break each other.
"""

import shutil
from contextlib import suppress
from pathlib import Path

from nqlab.base.paths import cache
from nqlab.base.publish import publish
from nqlab.vm.libvirt.files import LIBVIRT_ROOT

KEPT = 8


def _vm_cache(folder: Path) -> Path:
    return folder / LIBVIRT_ROOT / "cache" / "qemu" / "capabilities"


def copy_to_vm(folder: Path) -> None:
    """Copy the KEPT newest files from nqlab's cache to the VM's, and delete the older ones."""
    _vm_cache(folder).mkdir(parents=True)
    with suppress(OSError):
        files = sorted((cache() / "libvirt").glob("*.xml"), key=lambda file: file.stat().st_mtime)
        for file in files[-KEPT:]:
            shutil.copy2(file, _vm_cache(folder))
        for file in files[:-KEPT]:
            file.unlink()


def copy_to_cache(folder: Path) -> None:
    """Copy the VM's new or updated capability files to nqlab's cache."""
    with suppress(OSError):
        for file in _vm_cache(folder).glob("*.xml"):
            cached = cache() / "libvirt" / file.name
            if not cached.exists() or cached.stat().st_mtime < file.stat().st_mtime:
                publish({cached: file.read_text()})
