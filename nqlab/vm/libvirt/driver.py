# SPDX-License-Identifier: GPL-2.0-or-later
"""A connection to the user's libvirt, or to one that lives in this process."""

import ctypes
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import libvirt

from nqlab.vm.libvirt.files import LIBVIRT_ROOT
from nqlab.vm.libvirt.reaper import PR_SET_DUMPABLE, prctl

ROOT = Path(LIBVIRT_ROOT)

# There is no virtlogd, and nothing to confine QEMU that the direct backend has.
QEMU_CONF = """\
stdio_handler = "file"
security_driver = "none"
cgroup_controllers = []
namespaces = []
"""

NOBODY = 65534


def _run_events() -> None:
    while True:
        libvirt.virEventRunDefaultImpl()


@contextmanager
def _not_root() -> Iterator[None]:
    """Have a driver that starts now take root for an ordinary user.

    Otherwise it wants a libvirt-qemu account to give QEMU to, and keeps state in /run.
    """
    if os.geteuid():
        yield
        return
    os.seteuid(NOBODY)
    ctypes.CDLL(None).setfsuid(0)
    try:
        yield
    finally:
        os.seteuid(0)
        prctl(PR_SET_DUMPABLE, 1)  # or QEMU could not follow our /proc/PID/cwd


def _embedded() -> libvirt.virConnect:
    # A socket's path has room for 107 bytes. This one is short wherever the folder is.
    root = Path(f"/proc/{os.getpid()}/cwd") / ROOT
    (root / "etc").mkdir(parents=True)
    (root / "etc" / "qemu.conf").write_text(QEMU_CONF)
    for kind in "CACHE_HOME", "CONFIG_HOME", "RUNTIME_DIR":
        os.environ[f"XDG_{kind}"] = str(root)
    with _not_root():
        return libvirt.open(f"qemu:///embed?root={root}")


def connect(uri: str | None) -> libvirt.virConnect:
    """Without `uri`, libvirt keeps its state in the current folder."""
    libvirt.registerErrorHandler(lambda *_: None, None)  # each is raised as well
    libvirt.virEventRegisterDefaultImpl()
    threading.Thread(target=_run_events, daemon=True).start()
    return libvirt.open(uri) if uri else _embedded()


def emulator_output() -> str:
    """What QEMU printed under the embedded driver, which logs it among lines of its own."""
    log = "".join(file.read_text(errors="replace") for file in ROOT.glob("log/qemu/*.log"))
    lines = log.partition(" is tainted: ")[2].splitlines(keepends=True)[1:]
    ours = " is tainted: ", ": shutting down, reason=", "terminating on signal"
    return "".join(line for line in lines if not any(text in line for text in ours))
