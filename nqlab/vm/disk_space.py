# SPDX-License-Identifier: GPL-2.0-or-later
"""Find out whether a disk of the host has filled up under a VM.

QEMU carries on if one does: it drops output, and gives the guest I/O errors.
"""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from nqlab.base.errors import HostError
from nqlab.base.units import MIB

# QEMU's NVMe device logs each request that its image fails.
_NO_ROOM = re.compile(r"aio failed: (No space left on device|Disk quota exceeded|File too large)")


def _is_full(folder: Path) -> bool:
    return folder.is_dir() and shutil.disk_usage(folder).free < MIB


def check_room(folder: Path, images: Sequence[Path], emulator_log: str, failed: bool) -> None:
    """Raise HostError if the VM in `folder` has lacked room for its files or the user's `images`.

    `images` are those that the guest may modify. A full disk does no harm to one whose blocks are
    allocated, so it counts only if QEMU logged an error, or if the guest's job `failed`.
    """
    logged, cache_is_full = _NO_ROOM.search(emulator_log), _is_full(folder)
    full = [image for image in images if _is_full(image.parent)]
    if logged and not full and not cache_is_full:  # a quota, or room has been made since
        full = list(images)

    problems = []
    why = logged[1] if logged else "No space left on device"
    if full and (logged or failed or cache_is_full):
        problems.append(
            f"the host's disk is full under the image {' or '.join(map(str, full))} ({why}), so "
            "writes to it have failed. Free some space, put namespaces.file on another disk, or "
            "choose a namespaces.size that fits"
        )
    if cache_is_full or (logged and not full):
        problems.append(
            f"the disk that holds {folder.parent} is full ({why}). Free some space, name another "
            "directory in NQLAB_CACHE, or keep the guest's writes out of it, with "
            'namespaces.data = "discard" or, for a namespaces.file, namespaces.modify = true'
        )
    if problems:
        raise HostError("\n".join(problems))
