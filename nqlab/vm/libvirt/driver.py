# SPDX-License-Identifier: GPL-2.0-or-later
"""Connect to the user's libvirt daemon, or to a driver embedded in this process."""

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

# There is no virtlogd, so QEMU logs to a file. QEMU is unconfined, as under the direct backend.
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
def _hide_root() -> Iterator[None]:
    """Make a driver that starts inside the block treat root as an ordinary user.

    A privileged driver needs a libvirt-qemu account to run QEMU as, and keeps state in /run.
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
    # A socket's path is limited to 107 bytes. This path is short wherever the VM's directory is.
    root = Path(f"/proc/{os.getpid()}/cwd") / ROOT
    (root / "etc").mkdir(parents=True)
    (root / "etc" / "qemu.conf").write_text(QEMU_CONF)
    for kind in "CACHE_HOME", "CONFIG_HOME", "RUNTIME_DIR":
        os.environ[f"XDG_{kind}"] = str(root)
    with _hide_root():
        return libvirt.open(f"qemu:///embed?root={root}")


def connect(uri: str | None) -> libvirt.virConnect:
    """Connect to `uri`, or else to an embedded driver with its state in the current directory."""
    libvirt.registerErrorHandler(lambda *_: None, None)  # errors are raised, so do not print them
    libvirt.virEventRegisterDefaultImpl()
    threading.Thread(target=_run_events, daemon=True).start()
    return libvirt.open(uri) if uri else _embedded()


def emulator_output() -> str:
    """Return QEMU's output from the embedded driver's log, without libvirt's own lines."""
    log = "".join(file.read_text(errors="replace") for file in ROOT.glob("log/qemu/*.log"))
    lines = log.partition(" is tainted: ")[2].splitlines(keepends=True)[1:]
    noise = " is tainted: ", ": shutting down, reason=", "terminating on signal"
    return "".join(line for line in lines if not any(text in line for text in noise))
