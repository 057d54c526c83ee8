# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest's kernel: the user's options for it, and what makes a scenario need `full`."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import AfterValidator

Kernel = Literal["lab", "full", "debug", "full-debug", "plain"]

# Each kernel that has a twin with everything that storage people use, and that twin.
FULL_TWIN: dict[Kernel, Kernel] = {
    "lab": "full",
    "full": "full",
    "debug": "full-debug",
    "full-debug": "full-debug",
}

# The packages that are of use only on a full kernel, with their programs.
FULL_TOOLS = {
    "bpfcc-tools": (),
    "bpftool": (),
    "bpftrace": ("bpftrace",),
    "btrfs-progs": ("btrfs", "mkfs.btrfs"),
    "cryptsetup": (),
    "cryptsetup-bin": ("cryptsetup", "integritysetup", "veritysetup"),
    "dmsetup": ("dmsetup",),
    "f2fs-tools": ("fsck.f2fs", "mkfs.f2fs"),
    "linux-perf": (),
    "lvm2": ("lvcreate", "lvm", "pvcreate", "vgcreate"),
    "mdadm": ("mdadm",),
    "spdk": (),
    "zonefs-tools": ("mkfs.zonefs", "mkzonefs"),
}

# These work on any kernel, but only the image of a full one has them unasked.
BLKTRACE = "blktrace", "btrace"

# Only a full kernel gives a namespace with metadata a block device.
NVME_FORMAT = re.compile(r"\bnvme\s+format\b")

OPTION = re.compile(r'CONFIG_\w{1,100}=(y|m|n|-?\d{1,20}|0x[0-9a-fA-F]{1,16}|"[ !#-\[\]-~]{,500}")')
UNSET = re.compile(r"# *(CONFIG_\w+) is not set")


def _parse_option(given: str) -> str:
    """Return a line of a .config as NAME=VALUE."""
    name, equals, value = given.strip().partition("=")
    unset = UNSET.fullmatch(name)
    option = f"{unset[1]}=n" if unset else f"{name.strip()}{equals}{value.strip()}"
    if not (option.isascii() and OPTION.fullmatch(option)):
        raise ValueError(
            "must be CONFIG_NAME=VALUE, where VALUE is y, m, n, a number or a quoted string; "
            f"got {given!r}"
        )
    if option == "CONFIG_BLK_BLEX=n":
        raise ValueError('for a kernel without blex, set machine.kernel = "plain"')
    return option


Option = Annotated[str, AfterValidator(_parse_option)]


def _uncommented(script: str) -> str:
    return re.sub(r"(?m)^\s*#.*", "", script)


def script_words(scripts: Iterable[str]) -> set[str]:
    """Return the words of shell `scripts`, with the standard directories of programs removed."""
    paths = (word for script in scripts for word in re.findall(r"[\w./=+-]+", _uncommented(script)))
    return {re.sub(r"^(/usr)?/s?bin/", "", path) for path in paths}


def wants_full(packages: Iterable[str], scripts: Iterable[str]) -> bool:
    """Return whether the user's `packages` or shell `scripts` have a tool of the full kernel."""
    added = set(packages)
    programs = {program for package in FULL_TOOLS.values() for program in package}
    if "blktrace" not in added:
        programs.update(BLKTRACE)
    uncommented = [_uncommented(script) for script in scripts]
    formats = any(NVME_FORMAT.search(script) for script in uncommented)
    return bool(added & FULL_TOOLS.keys() or script_words(uncommented) & programs or formats)
