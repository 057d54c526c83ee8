# SPDX-License-Identifier: GPL-2.0-or-later
"""The emulator's process: started, watched, and gone when we are."""

import logging
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress

from qemu.qmp import QMPError
from qemu.qmp.legacy import QEMUMonitorProtocol

from nqlab.errors import GuestError
from nqlab.scenario.units import SECOND
from nqlab.vm.console import last_lines
from nqlab.vm.machine import Clock, Machine
from nqlab.vm.qemu import command_line

EMULATOR_LOG = "qemu.log"
POLL_S = 0.2

# Host time for which the guest's clock may stand still.
STALL_S = 120

# Guest time for booting and for init's own report of a hang, before we step in.
GRACE = 150 * SECOND

# A monitor that closes at power-off is no news.
logging.getLogger("qemu.qmp").addHandler(logging.NullHandler())
logging.getLogger("qemu.qmp").propagate = False

Watcher = Callable[[int], None]
"""Is called now and then with the guest's time."""


def _watch(
    process: subprocess.Popen[bytes], qmp: QEMUMonitorProtocol, time_limit: int, watcher: Watcher
) -> None:
    now, moved, interrupted = 0, time.monotonic(), False
    while not _has_ended(process):
        before = now
        with suppress(QMPError, TimeoutError, EOFError, OSError):
            counters = qmp.cmd("qom-get", path="/vtime", property="counters")
            assert isinstance(counters, dict)
            now = counters["ns"]
        watcher(now)

        if now != before:
            moved = time.monotonic()
        if time.monotonic() - moved > STALL_S:
            raise GuestError(f"the guest hung: its clock has stood still for {STALL_S} s")
        if time_limit and now > time_limit + GRACE:
            if interrupted and now > time_limit + 2 * GRACE:
                raise GuestError("the guest hung, and does not answer an NMI")
            if not interrupted:
                interrupted = True
                with suppress(QMPError):
                    qmp.cmd("inject-nmi")  # the kernel panics, and shows where it was


def _has_ended(process: subprocess.Popen[bytes]) -> bool:
    with suppress(subprocess.TimeoutExpired):
        process.wait(POLL_S)
    return process.returncode is not None


def run_emulator(machine: Machine, time_limit: int, watcher: Watcher) -> None:
    """Run until the guest powers off or panics."""
    ours, theirs = socket.socketpair()
    monitor = ["-chardev", f"socket,id=qmp,fd={theirs.fileno()}", "-mon", "qmp,mode=control"]
    log = machine.folder / EMULATOR_LOG
    with ours, theirs, log.open("wb") as output:
        process = subprocess.Popen(
            # Not even SIGKILL to us leaves the VM behind.
            ["setpriv", "--pdeathsig", "KILL", *command_line(machine), *monitor],
            stdin=None if machine.terminal else subprocess.DEVNULL,
            stdout=None if machine.terminal else output,
            stderr=output,
            pass_fds=[theirs.fileno()],
            start_new_session=not machine.terminal,
        )
        try:
            theirs.close()
            if machine.clock is Clock.VIRTUAL:
                qmp = QEMUMonitorProtocol(ours)
                try:
                    with suppress(QMPError):  # the emulator has failed, and its log says why
                        qmp.connect()
                    qmp.settimeout(STALL_S)
                    _watch(process, qmp, time_limit, watcher)
                finally:
                    with suppress(QMPError, EOFError, OSError):
                        qmp.close()
            process.wait()
        finally:
            process.terminate()  # lets it put the terminal back
            if not _has_ended(process):
                process.kill()
                process.wait()

    if process.returncode:
        code = process.returncode
        how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"failed ({code})"
        raise GuestError(f"QEMU {how}\n{last_lines(log.read_text(errors='replace'))}".rstrip())
